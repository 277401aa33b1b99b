package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// pointer contains the tokens of a JSON pointer (RFC 6901), still escaped. It has at least one token. The JSON patch
// library is not used, because it accepts negative list indices unless a process-wide variable is changed.
type pointer []string

var (
	pointerPattern = regexp.MustCompile(`^/([^~]|~[01])*$`)
	numberPattern  = regexp.MustCompile(`^[0-9]+$`)
	unescapeToken  = strings.NewReplacer("~1", "/", "~0", "~")
)

func parsePointer(text string) (pointer, error) {
	if !pointerPattern.MatchString(text) {
		return nil, errors.New("must be a JSON pointer such as /spec/hard/pods, with ~1 for a / in a key and ~0 for a ~")
	}
	return strings.Split(text[1:], "/"), nil
}

func (p pointer) String() string {
	return "/" + strings.Join(p, "/")
}

// removeFrom removes the element that p points to from value, and returns the result. It modifies value.
func (p pointer) removeFrom(value any) (rest any, found bool) {
	switch value := value.(type) {
	case map[string]any:
		key := unescapeToken.Replace(p[0])
		child, found := value[key]
		if found && len(p) > 1 {
			value[key], found = p[1:].removeFrom(child)
		} else {
			delete(value, key)
		}
		return value, found
	case []any:
		i, found := p.indexIn(value)
		if !found {
			return value, false
		}
		if len(p) == 1 {
			return slices.Delete(value, i, i+1), true
		}
		value[i], found = p[1:].removeFrom(value[i])
		return value, found
	}
	return value, false
}

// indexIn returns the index of the item that the first token names, if the list has that.
func (p pointer) indexIn(items []any) (index int, found bool) {
	i, err := strconv.Atoi(p[0])
	return i, err == nil && i >= 0 && i < len(items) && strconv.Itoa(i) == p[0]
}

// startsWithIndex guesses whether the first token is an index, if its parent is missing. A number other than 0 at the end is
// taken as a key, such as a port in the data of a ConfigMap.
func (p pointer) startsWithIndex() bool {
	return len(p) > 0 && numberPattern.MatchString(p[0]) && (len(p) > 1 || p[0] == "0")
}

// setIn sets the element that p points to in parent, and returns the result. It modifies parent. It adds the objects that are
// missing on the way, but no item of a list, except for the token "-".
func (p pointer) setIn(parent, value any) (result any, err error) {
	if len(p) == 0 {
		return value, nil
	}
	if parent == nil {
		parent = map[string]any{}
		if p[0] == "-" || p.startsWithIndex() {
			parent = []any{}
		}
	}
	switch parent := parent.(type) {
	case map[string]any:
		key := unescapeToken.Replace(p[0])
		if parent[key] == nil && p[1:].startsWithIndex() {
			return nil, fmt.Errorf("the field %q doesn't exist, so it has no item %s; check its name, or append an item with -", key, p[1])
		}
		parent[key], err = p[1:].setIn(parent[key], value)
		return parent, err
	case []any:
		i, found := p.indexIn(parent)
		if p[0] == "-" {
			i = len(parent)
			parent = append(parent, nil)
		} else if !found {
			return nil, fmt.Errorf("the list has %d items, and no item %q; the first is 0, and - appends one", len(parent), p[0])
		}
		parent[i], err = p[1:].setIn(parent[i], value)
		return parent, err
	}
	return nil, fmt.Errorf("the field before %q is neither an object nor a list", p[0])
}
