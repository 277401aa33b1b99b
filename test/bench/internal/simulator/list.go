package simulator

import (
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// listOptions parses the query of a list or a watch. It allows the parameters that both have, and the given ones.
func (c *call) listOptions(parameters ...string) (options metav1.ListOptions, f filter, err error) {
	if err := c.allow(append(parameters, "labelSelector", "resourceVersion", "resourceVersionMatch",
		"timeoutSeconds")...); err != nil {
		return options, f, err
	}
	if err := metav1.Convert_url_Values_To_v1_ListOptions(&c.query, &options, nil); err != nil {
		return options, f, apierrors.NewBadRequest(err.Error())
	}
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		return options, f, unknownCall("it keeps no past versions")
	}
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return options, f, apierrors.NewBadRequest(err.Error())
	}
	return options, filter{c.kind, c.name.Namespace, selector}, nil
}

// list serves each page from the current objects, and not from a snapshot.
func (m *member) list(c *call) error {
	options, f, err := c.listOptions("limit", "continue")
	if err != nil {
		return err
	}
	objects, version := m.store.list(f)
	objects = slices.DeleteFunc(objects, func(o object) bool { return o.name.String() <= options.Continue })
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.name.String(), b.name.String()) })

	var list runtime.Object = &metav1.PartialObjectMetadataList{}
	listKind := metav1.SchemeGroupVersion.WithKind(metadataKind + "List")
	if !c.encoding.metadataOnly {
		listKind = c.kind.list()
		list, err = scheme.Scheme.New(listKind)
		if err != nil {
			return err
		}
	}
	list.GetObjectKind().SetGroupVersionKind(listKind)
	page := list.(metav1.ListInterface)
	page.SetResourceVersion(formatVersion(version))
	if limit := int(options.Limit); limit > 0 && len(objects) > limit {
		objects = objects[:limit]
		page.SetContinue(objects[limit-1].name.String())
	}
	items := make([]runtime.Object, len(objects))
	for i, o := range objects {
		item := o.typed()
		item.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // the list has said it
		items[i] = c.encoding.view(item)
	}
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	body, err := c.encoding.encode(list)
	if err == nil {
		c.send(http.StatusOK, c.encoding.mediaType(), body)
	}
	return err
}
