package ui

import (
	"strconv"
)

// The parameters of the URL that choose a page of the sources or profiles, and of the members.
const (
	pageParameter       = "page"
	memberPageParameter = "memberPage"
)

// pager leads through a list that is too long for one page.
type pager struct {
	Title string
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are empty at the ends of the list.
	Previous, Next string
}

// paginate returns the page of items that a parameter of the URL asks for, or else the nearest page. The pager is nil if all
// items fit on one page.
func paginate[T any](b builder, parameter, title string, items []T, size int) ([]T, *pager) {
	if len(items) <= size {
		return items, nil
	}
	pages := (len(items) + size - 1) / size
	number, _ := strconv.Atoi(b.query.Get(parameter)) // 0 if it is no number
	number = min(max(number, 1), pages)
	p := &pager{Title: title, First: (number-1)*size + 1, Last: min(number*size, len(items)), Total: len(items)}
	if number > 1 {
		p.Previous = b.hrefWith(parameter, strconv.Itoa(number-1))
	}
	if number < pages {
		p.Next = b.hrefWith(parameter, strconv.Itoa(number+1))
	}
	return items[p.First-1 : p.Last], p
}
