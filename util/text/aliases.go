package text

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxAliasBytes is how much aliases can add to one YAML document. It is more than an API server accepts in a request.
	MaxAliasBytes = 4 << 20
	// nodeBytes is what a key or a value counts in addition to its text, since even an empty one takes memory.
	nodeBytes = 32
)

// ErrAliasesTooLarge is the error for YAML whose aliases add more than MaxAliasBytes.
var ErrAliasesTooLarge = fmt.Errorf("its YAML aliases (*name) expand to more than %d MiB; use fewer or smaller ones",
	MaxAliasBytes>>20)

// AliasBytes returns how much the aliases of a YAML document add to its size, without expanding them. Call it before
// decoding a user's YAML. The decoder limits only the number of aliased values, so a small file can fill all memory.
//
// The error is ErrAliasesTooLarge, or a syntax error that can quote the document.
func AliasBytes(document []byte) (int, error) {
	if !bytes.ContainsRune(document, '&') || !bytes.ContainsRune(document, '*') {
		return 0, nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return 0, err
	}
	counter := aliasCounter{anchors: map[*yaml.Node]int{}}
	counter.size(&root)
	if counter.added > MaxAliasBytes {
		return 0, ErrAliasesTooLarge
	}
	return counter.added, nil
}

type aliasCounter struct {
	// anchors has the expanded size of each anchor that has ended. The decoder refuses an alias inside its own anchor.
	anchors map[*yaml.Node]int
	added   int
}

// size returns a node's expanded size. It stops counting past the limit, so that no sum overflows.
func (c *aliasCounter) size(node *yaml.Node) int {
	if c.added > MaxAliasBytes {
		return 0
	}
	if node.Kind == yaml.AliasNode {
		c.added += c.anchors[node.Alias]
		return c.anchors[node.Alias]
	}
	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		size += c.size(child)
	}
	if node.Anchor != "" {
		c.anchors[node] = size
	}
	return size
}
