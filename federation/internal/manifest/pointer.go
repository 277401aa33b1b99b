package manifest

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// pointer is the tokens of a JSON pointer (RFC 6901), still escaped. It has at least one. The JSON patch
// library is of no use here: only a process-wide variable stops it from taking -1 for a list's last item.
type pointer []string

var (
	pointerPattern = regexp.MustCompile(`^/([^~]|~[01])*$`)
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

// removeFrom takes what p points to out of value. A map is changed in place; a list is returned shorter.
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
		i, err := strconv.Atoi(p[0])
		if err != nil || i < 0 || i >= len(value) || strconv.Itoa(i) != p[0] {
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
