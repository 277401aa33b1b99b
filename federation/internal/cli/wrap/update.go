package wrap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	kjson "sigs.k8s.io/json"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/util/text"
)

// sourceFile is the file of --update. It is edited as a tree of YAML nodes, so that its comments and its order stay.
type sourceFile struct {
	env  *cli.Env
	path string
	// kind is the kind of the sources to update.
	kind sourceKind
	// original is the file's content as UTF-8, and objects are the objects in it.
	original  []byte
	objects   []input.Object
	documents []*yaml.Node
	// replaced names the origins whose data the file has got.
	replaced []string
}

func readSourceFile(env *cli.Env, path string, kind sourceKind) (*sourceFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--update: %w; leave the flag out to print a new %s", err, kind.noun)
	}
	objects, err := (&input.Reader{Warn: env.Warn}).Read(path)
	if err != nil {
		return nil, err
	}
	f := &sourceFile{env: env, path: path, kind: kind, original: text.ToUTF8(data), objects: objects}
	decoder := yaml.NewDecoder(bytes.NewReader(f.original))
	for {
		document := &yaml.Node{}
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			return f, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s can't be edited: %w", path, err)
		}
		f.documents = append(f.documents, document)
	}
}

// decode decodes the one source of a name, in the namespace if that is not empty.
func (f *sourceFile) decode(name, namespace string, into any) error {
	found := slices.DeleteFunc(slices.Clone(f.objects), func(o input.Object) bool {
		isElsewhere := namespace != "" && o.GetNamespace() != "" && o.GetNamespace() != namespace
		return o.GetKind() != f.kind.apiName || o.GetName() != name || isElsewhere
	})
	if len(found) != 1 {
		return fmt.Errorf("%s has %d %ss that are named %s, and --update needs one; check the name, --namespace and --addon",
			f.path, len(found), f.kind.apiName, strings.TrimPrefix(namespace+"/"+name, "/"))
	}
	raw, _ := json.Marshal(found[0].Object) // it was decoded from JSON
	unknown, err := kjson.UnmarshalStrict(raw, into)
	if err := cmp.Or(err, errors.Join(unknown...)); err != nil {
		return found[0].Errorf("%w", err)
	}
	return nil
}

// update puts the manifests and new copies of the sources into the file, and replaces the origins that the file has. It
// returns the other origins, and a function that writes the file.
func (f *sourceFile) update(r *result, origins []any) (others []any, save func() error, err error) {
	for _, s := range r.sources {
		if err := f.updateSource(s); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range r.obsolete {
		f.remove(f.find(f.kind.apiName, name, ""))
	}
	for _, origin := range origins {
		u := unstructured.Unstructured{Object: origin.(map[string]any)}
		node := f.find(u.GetKind(), u.GetName(), u.GetNamespace())
		switch {
		case node == nil:
			others = append(others, origin)
		case child(node, "sops") != nil:
			return nil, nil, fmt.Errorf("%s has the encrypted %s/%s, which would be replaced by plain text; "+
				"give --secrets-file or --omit-secrets", f.path, u.GetKind(), u.GetName())
		default:
			replaceOrigin(node, u)
			f.replaced = append(f.replaced, u.GetKind()+"/"+u.GetName())
		}
	}

	content, err := f.encode()
	if err != nil {
		return nil, nil, fmt.Errorf("%s can't be edited: %w", f.path, err)
	}
	return others, func() error { return f.write(content) }, nil
}

// updateSource edits the node of a source. A source that the file lacks is added at its end.
func (f *sourceFile) updateSource(s source) error {
	node := f.find(f.kind.apiName, s.GetName(), s.GetNamespace())
	if node == nil && !f.has(s.GetName()) {
		f.documents = append(f.documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{toNode(s.Object)}})
		return nil
	}
	spec := child(node, "spec")
	if spec == nil || spec.Kind != yaml.MappingNode {
		return fmt.Errorf("%s can't be edited: write the %s's spec in place, without a YAML alias", f.path, f.kind.noun)
	}
	if s.copies != nil {
		setChild(spec, "copies", s.copies)
	}
	setChild(spec, "manifests", s.manifests)
	return nil
}

// has reports whether the file had a source of a name.
func (f *sourceFile) has(name string) bool {
	return slices.ContainsFunc(f.objects, func(o input.Object) bool { return o.GetKind() == f.kind.apiName && o.GetName() == name })
}

// remove removes the node of an object, which is a document or an item of a List.
func (f *sourceFile) remove(node *yaml.Node) {
	f.documents = slices.DeleteFunc(f.documents, func(document *yaml.Node) bool { return slices.Contains(document.Content, node) })
	for _, document := range f.documents {
		items := child(document.Content[0], "items")
		if items != nil {
			items.Content = slices.DeleteFunc(items.Content, func(item *yaml.Node) bool { return item == node })
		}
	}
}

// replaceOrigin gives the node of a Secret or a ConfigMap new content. It keeps the labels and annotations that were added.
func replaceOrigin(node *yaml.Node, origin unstructured.Unstructured) {
	var old struct{ Labels, Annotations map[string]string }
	_ = child(node, "metadata").Decode(&old) // the host would refuse what fails here
	origin.SetLabels(labels.Merge(old.Labels, origin.GetLabels()))
	if len(old.Annotations) > 0 {
		origin.SetAnnotations(labels.Merge(old.Annotations, origin.GetAnnotations()))
	}
	comment := node.Content[0].HeadComment
	node.Content = toNode(origin.Object).Content
	node.Content[0].HeadComment = comment
}

// find returns the node of an object that is in a namespace or names none. It returns nil if there is none.
func (f *sourceFile) find(kind, name, namespace string) *yaml.Node {
	var nodes []*yaml.Node
	for _, document := range f.documents {
		nodes = append(nodes, document.Content...)
	}
	for i := 0; i < len(nodes); i++ {
		metadata := child(nodes[i], "metadata")
		isInNamespace := slices.Contains([]string{"", namespace}, scalar(metadata, "namespace"))
		if scalar(nodes[i], "kind") == kind && scalar(metadata, "name") == name && isInNamespace {
			return nodes[i]
		}
		if items := child(nodes[i], "items"); items != nil {
			nodes = append(nodes, items.Content...)
		}
	}
	return nil
}

// child returns the value of a key in a mapping, or nil. The mapping may be nil.
func child(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func scalar(mapping *yaml.Node, key string) string {
	return cmp.Or(child(mapping, key), &yaml.Node{}).Value
}

// setChild sets a key of a mapping. A new key comes first, so that the manifests stay last.
func setChild(mapping *yaml.Node, key string, value any) {
	existing := child(mapping, key)
	if existing != nil {
		*existing = *toNode(value)
		return
	}
	mapping.Content = slices.Insert(mapping.Content, 0, toNode(key), toNode(value))
}

// toNode returns a value as wrap would print it. The value must be one that encodes as JSON.
func toNode(value any) *yaml.Node {
	var document yaml.Node
	raw, _ := cli.MarshalYAML(value)
	_ = yaml.Unmarshal(raw, &document)
	return document.Content[0]
}

// encode returns the file's new content, in the format and with the line endings that it had.
func (f *sourceFile) encode() ([]byte, error) {
	var out bytes.Buffer
	var err error
	if json.Valid(f.original) {
		err = f.encodeJSON(&out)
	} else {
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		encoder.CompactSeqIndent()
		for _, document := range f.documents {
			quoteLineSeparators(document)
			err = cmp.Or(err, encoder.Encode(document))
		}
		err = cmp.Or(err, encoder.Close())
	}
	if err != nil {
		return nil, err
	}
	// An alias of something in the old manifests is no longer valid.
	reader := input.Reader{In: bytes.NewReader(out.Bytes()), Warn: func(string, ...any) {}}
	if _, err := reader.Read(input.Stdin); err != nil {
		return nil, err
	}
	if bytes.Contains(f.original, []byte("\r\n")) {
		return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte("\r\n")), nil
	}
	return out.Bytes(), nil
}

// quoteLineSeparators has U+2028 and U+2029 written as escapes. They end a line for the encoder, but not for kubectl, which
// would miss a document separator that follows one.
func quoteLineSeparators(node *yaml.Node) {
	if strings.ContainsAny(node.Value, "\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteLineSeparators(child)
	}
}

// encodeJSON writes the documents as one value, which is a List if documents were added.
func (f *sourceFile) encodeJSON(out io.Writer) error {
	var objects []any
	for _, document := range f.documents {
		var object map[string]any
		if err := document.Decode(&object); err != nil {
			return err
		}
		if len(f.documents) == 1 {
			return new(cli.JSON).Print(out, object)
		}
		items, isList := object["items"].([]any)
		if !isList {
			items = []any{object}
		}
		objects = append(objects, items...)
	}
	return cli.PrintObjects(out, cli.JSON, objects)
}

// write replaces the file in one step, since a source that is cut off would lose objects.
func (f *sourceFile) write(content []byte) error {
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".wrap-*")
	if err != nil {
		return err
	}
	_, err = temporary.Write(content)
	err = cmp.Or(err, temporary.Chmod(info.Mode()), temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temporary.Name()))
	}
	if len(f.replaced) > 0 {
		f.env.Note("updated %s, including the data of %s", f.path, text.List(f.replaced))
	} else {
		f.env.Note("updated %s", f.path)
	}
	return nil
}
