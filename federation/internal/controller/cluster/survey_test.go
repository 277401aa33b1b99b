package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

type nodeLabels = map[string]string

func current(region, zone string) nodeLabels {
	return nodeLabels{"topology.kubernetes.io/region": region, "topology.kubernetes.io/zone": zone}
}

func legacy(region, zone string) nodeLabels {
	return nodeLabels{"failure-domain.beta.kubernetes.io/region": region, "failure-domain.beta.kubernetes.io/zone": zone}
}

func topologyOf(nodes ...nodeLabels) *topology {
	t := newTopology()
	for _, labels := range nodes {
		t.add(labels)
	}
	return t
}

func TestTopology(t *testing.T) {
	type facts struct {
		Count  int32
		Region string
		Zones  []string
	}
	both := func(region, zone string) nodeLabels {
		labels := current(region, zone)
		maps.Copy(labels, legacy("old", "old-a"))
		return labels
	}
	var many []nodeLabels
	var first []string
	for i := range 200 {
		many, first = append(many, current("eu", fmt.Sprintf("z%03d", 199-i))), append(first, fmt.Sprintf("z%03d", i))
	}
	for name, test := range map[string]struct {
		nodes    []nodeLabels
		previous string
		want     facts
	}{
		"no nodes":                            {nil, "", facts{}},
		"no labels":                           {[]nodeLabels{nil, {"env": "prod"}}, "", facts{Count: 2}},
		"current labels":                      {[]nodeLabels{current("eu", "b"), current("eu", "a"), current("eu", "b")}, "", facts{3, "eu", []string{"a", "b"}}},
		"legacy labels":                       {[]nodeLabels{legacy("eu", "a")}, "", facts{1, "eu", []string{"a"}}},
		"current labels win on one node":      {[]nodeLabels{both("eu", "a")}, "", facts{1, "eu", []string{"a"}}},
		"empty current labels don't":          {[]nodeLabels{both("", "")}, "", facts{1, "old", []string{"old-a"}}},
		"mixed nodes count together":          {[]nodeLabels{current("eu", "c"), legacy("us", "b"), current("us", "a"), nil, nil, nil}, "", facts{6, "us", []string{"a", "b", "c"}}},
		"a tie goes by name":                  {[]nodeLabels{current("us", ""), current("ap", ""), current("eu", "")}, "", facts{3, "ap", nil}},
		"the region stays while one has it":   {[]nodeLabels{current("us", ""), current("us", ""), legacy("eu", "")}, "eu", facts{3, "eu", nil}},
		"the region stays while none has one": {[]nodeLabels{current("", "a")}, "eu", facts{1, "eu", []string{"a"}}},
		"the region stays with no nodes":      {nil, "eu", facts{Region: "eu"}},
		"the region moves with the last node": {[]nodeLabels{current("us", ""), nil}, "eu", facts{2, "us", nil}},
		"only the first 128 zones are kept":   {many, "", facts{200, "eu", first[:128]}},
		"a value is cut to fit the schema":    {[]nodeLabels{current(strings.Repeat("r", 64), "")}, "", facts{1, strings.Repeat("r", 60) + "...", nil}},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := topologyOf(test.nodes...)
			check(t, "facts", test.want, facts{nodes.count, nodes.region(test.previous), nodes.sortedZones()})
		})
	}
}

func TestSurvey(t *testing.T) {
	const inZone = `{"metadata": {"labels": {"topology.kubernetes.io/zone": %q}}}`
	paged := func(second http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList"):
				refuse(406, "whole nodes were asked for")(w, r)
			case r.URL.RawQuery == "limit=500":
				nodePage("next", fmt.Sprintf(inZone+","+inZone, "a", "b"))(w, r)
			case r.URL.RawQuery == "continue=next&limit=500":
				second(w, r)
			default:
				refuse(400, "unexpected query")(w, r)
			}
		}
	}
	oneNode := &topology{count: 1, zones: sets.New("eu-a"), regions: map[string]int{"eu": 1}}
	for name, test := range map[string]struct {
		path    string
		handler http.HandlerFunc
		want    survey
		err     string
	}{
		"nodes are listed as metadata, in pages": {
			nodesPath, paged(nodePage("", fmt.Sprintf(inZone, "c"))),
			survey{id: "a", version: "v1.34.3", nodes: &topology{count: 3, zones: sets.New("a", "b", "c")}}, "",
		},
		"half a list counts for nothing": {
			nodesPath, paged(refuse(410, "the list has expired")),
			survey{id: "a", version: "v1.34.3", failure: "listing nodes: the list has expired"}, "listing nodes: the list has expired",
		},
		"no nodes is an answer": {
			nodesPath, nodePage("", ""), survey{id: "a", version: "v1.34.3", nodes: &topology{}}, "",
		},
		"a forbidden list is a fact, without the credential": {
			nodesPath, echo, survey{id: "a", version: "v1.34.3", refusal: "listing nodes: not for Bearer [redacted]"}, "",
		},
		"nodes are listed without a version": {
			"/version", answer(500, ""), survey{id: "a", nodes: oneNode}, "GET /version answered 500 Internal Server Error",
		},
		"a version is cut to fit the schema": {
			"/version", answer(200, `{"gitVersion": "`+strings.Repeat("v", 129)+`"}`),
			survey{id: "a", version: strings.Repeat("v", 125) + "...", nodes: oneNode}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := connectAs(t, newStub("a").route(test.path, test.handler).serve(t), "token: "+token).survey(t.Context(), "a")
			check(t, "survey", test.want, got)
			check(t, "error", test.err, message(err))
		})
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
