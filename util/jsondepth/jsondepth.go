// Package jsondepth measures and limits how deeply JSON is nested, without decoding it.
package jsondepth

import "slices"

// Exceeds reports whether data has objects or arrays more than limit levels deep. The outermost one is level 1.
func Exceeds(data []byte, limit int) bool {
	var s scanner
	return slices.ContainsFunc(data, func(c byte) bool { return s.next(c) > limit })
}

// scanner follows the nesting of a stream of JSON values. It doesn't check the syntax.
type scanner struct {
	depth             int
	inString, escaped bool
}

// next consumes a byte, and returns the number of objects and arrays that are open after it.
func (s *scanner) next(c byte) int {
	switch {
	case s.escaped:
		s.escaped = false
	case s.inString:
		s.escaped = c == '\\'
		s.inString = c != '"'
	case c == '"':
		s.inString = true
	case c == '{' || c == '[':
		s.depth++
	case c == '}' || c == ']':
		s.depth--
	}
	return s.depth
}
