package delivery

import (
	"unique"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// packed is an observed as it is kept. All but three of its fields are the same in every member that has the
// object as wished, so those members share them.
type packed struct {
	version string
	uid     types.UID
	gist    *gist
	rest    unique.Handle[observed]
}

func pack(o *observed) *packed {
	rest := *o
	rest.version, rest.uid, rest.gist = "", "", nil
	return &packed{version: o.version, uid: o.uid, gist: o.gist, rest: unique.Make(rest)}
}

// unpack returns nil for nil.
func (p *packed) unpack() *observed {
	if p == nil {
		return nil
	}
	o := p.rest.Value()
	o.version, o.uid, o.gist = p.version, p.uid, p.gist
	return &o
}

// byNamespace holds objects by namespace and name.
type byNamespace map[string]map[string]*packed

func (b byNamespace) get(name cache.ObjectName) *observed {
	return b[name.Namespace][name.Name].unpack()
}

func (b byNamespace) has(name cache.ObjectName) bool {
	return b[name.Namespace][name.Name] != nil
}

// in returns the objects in a namespace by name, in a map that is the caller's.
func (b byNamespace) in(namespace string) map[string]*observed {
	objects := make(map[string]*observed, len(b[namespace]))
	for name, p := range b[namespace] {
		objects[name] = p.unpack()
	}
	return objects
}

func (b byNamespace) put(name cache.ObjectName, p *packed) {
	if b[name.Namespace] == nil {
		b[name.Namespace] = map[string]*packed{}
	}
	b[name.Namespace][name.Name] = p
}

func (b byNamespace) delete(name cache.ObjectName) {
	if delete(b[name.Namespace], name.Name); len(b[name.Namespace]) == 0 {
		delete(b, name.Namespace)
	}
}

func (b byNamespace) all(yield func(cache.ObjectName, *packed) bool) {
	for namespace, objects := range b {
		for name, p := range objects {
			if !yield(cache.NewObjectName(namespace, name), p) {
				return
			}
		}
	}
}
