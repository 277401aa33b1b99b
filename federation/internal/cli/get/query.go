package get

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/cli/fanout"
)

const (
	pageSize = 500
	// maxColumns keeps one member from widening the rows of all others without limit.
	maxColumns = 100

	acceptJSON  = "application/json"
	acceptTable = "application/json;as=Table;v=v1;g=meta.k8s.io," + acceptJSON
)

// query is what every member is asked.
type query struct {
	targets                 []target
	namespace               string
	allNamespaces           bool
	selector, fieldSelector string
	// asTable asks the members to choose and format the columns.
	asTable bool
}

// read runs the query in one member.
func (q *query) read(ctx context.Context, connection *fanout.Connection) (answer, error) {
	served, err := discoverKinds(ctx, connection)
	if err != nil {
		return answer{}, err
	}
	r := reader{query: q, client: connection.Kube.RESTClient(), bytesLeft: fanout.MaxBytes}
	var a answer
	var done []target
	amongKinds := slices.ContainsFunc(q.targets, func(t target) bool { return t.kind != q.targets[0].kind })
	for _, t := range q.targets {
		mappings, err := served.resolve(ctx, t.kind)
		if err != nil {
			return answer{}, err
		}
		missing := 0
		for _, mapping := range mappings {
			resolved := target{kind: mapping.GroupVersionKind.GroupKind().String(), name: t.name}
			if slices.Contains(done, resolved) {
				continue
			}
			done = append(done, resolved)
			blank := page{
				kind:       mapping.GroupVersionKind.GroupKind(),
				namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
				amongKinds: amongKinds || len(mappings) > 1,
			}
			pages, err := r.readPages(ctx, mapping, t.name, blank)
			switch {
			case t.name != "" && apierrors.IsNotFound(err):
				missing++
				pages = []page{blank}
			case apierrors.IsForbidden(err):
				a.err = errors.Join(a.err, err)
			case err != nil:
				return answer{}, err
			}
			a.pages = append(a.pages, pages...)
		}
		if len(mappings) == 0 {
			a.unserved = append(a.unserved, t)
		} else if missing == len(mappings) {
			a.notFound = append(a.notFound, t)
		}
	}
	return a, nil
}

// reader makes the requests of a query in one member.
type reader struct {
	*query
	client    rest.Interface
	bytesLeft int
}

// readPages reads the object with a name, or else all objects of a kind. It returns copies of blank with their content.
func (r *reader) readPages(ctx context.Context, mapping *meta.RESTMapping, name string, blank page) ([]page, error) {
	options := metav1.ListOptions{LabelSelector: r.selector, FieldSelector: r.fieldSelector, Limit: pageSize}
	var pages []page
	for {
		request := r.request(mapping, blank.namespaced)
		if name == "" {
			request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
		} else {
			request.Name(name)
		}
		result := request.Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		body, _ := result.Raw() // Error has returned its error
		r.bytesLeft -= len(body)
		if r.bytesLeft < 0 {
			return nil, fanout.ErrTooLarge
		}

		p := blank
		next, err := r.decode(body, mapping, name == "", &p)
		if err != nil {
			return nil, fmt.Errorf("its response for %s is malformed: %w", mapping.Resource.GroupResource(), err)
		}
		pages = append(pages, p)
		if next == "" || name != "" {
			return pages, nil
		}
		options.Continue = next
	}
}

func (r *reader) request(mapping *meta.RESTMapping, namespaced bool) *rest.Request {
	resource := mapping.Resource
	prefix := "/apis"
	if resource.Group == "" {
		prefix = "/api"
	}
	accept := acceptJSON
	if r.asTable {
		accept = acceptTable
	}
	return r.client.Get().AbsPath(prefix, resource.Group, resource.Version).SetHeader("Accept", accept).
		NamespaceIfScoped(r.namespace, namespaced && !r.allNamespaces).Resource(resource.Resource)
}

// decode fills a page from a response, and returns the token of the next page.
func (r *reader) decode(body []byte, mapping *meta.RESTMapping, isList bool, p *page) (string, error) {
	if r.asTable {
		err := utiljson.Unmarshal(body, &p.table)
		if err != nil {
			return "", err
		}
		if len(p.table.ColumnDefinitions) > maxColumns {
			return "", fmt.Errorf("it has more than %d columns", maxColumns)
		}
		if p.table.GroupVersionKind() == metav1.SchemeGroupVersion.WithKind("Table") {
			return p.table.Continue, nil
		}
	}

	var list struct {
		Metadata metav1.ListMeta  `json:"metadata"`
		Items    []map[string]any `json:"items"`
	}
	var into any = &list
	if !isList {
		list.Items = make([]map[string]any, 1)
		into = &list.Items[0]
	}
	if err := utiljson.Unmarshal(body, into); err != nil {
		return "", err
	}
	for _, content := range list.Items {
		if _, hasMetadata := content["metadata"].(map[string]any); !hasMetadata {
			return "", errors.New("an object has no metadata")
		}
		object := unstructured.Unstructured{Object: content}
		object.SetGroupVersionKind(mapping.GroupVersionKind) // the items of a list lack it
		p.objects = append(p.objects, object)
	}
	if r.asTable {
		p.table = defaultTable(p.objects) // an aggregated API may serve no tables
		p.objects = nil
	}
	return list.Metadata.Continue, nil
}
