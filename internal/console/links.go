package console

import (
	"maps"
	"net/url"
	"strconv"
	"strings"
)

// linkWith returns a link to the same page, with some of its query replaced by pairs of name and value.
func (v *request) linkWith(pairs ...string) string {
	query := maps.Clone(v.input)
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{RawQuery: query.Encode(), ForceQuery: true}).String()
}

// linkTo returns a link to another page, with pairs of name and value. It leaves out the empty ones.
func linkTo(name string, pairs ...string) string {
	var query []string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query = append(query, pairs[i]+"="+url.QueryEscape(pairs[i+1]))
		}
	}
	return strings.TrimSuffix(name+"?"+strings.Join(query, "&"), "?")
}

// activityLink returns the place in the activity from which the person came to this page.
func (v *request) activityLink() string {
	if from, query := placeOf(v.input.Get("back")); from == "activity" && len(query) > 0 {
		return "activity?" + query.Encode()
	}
	return "activity"
}

// detour returns a link to the page of one item, to show in place of its buttons, or "" if it may have them.
//
// The second click of a double click lands on the page that shows the first one's outcome, where another item may have
// moved under the pointer. So that page has no button that acts, but for the item whose form was just refused.
func (v *request) detour(name, item string) string {
	if v.done == nil || v.typed.Get("id") == item {
		return ""
	}
	return v.linkWith(name, item)
}

// pager is the place of a page in a list.
type pager struct {
	What               string
	First, Last, Total int    // First counts from 1
	Previous, Next     string // links, or ""
}

// pageOf returns the page of a list that the query asks for under the name what + "_page".
func pageOf[T any](v *request, what string, all []T, size int) ([]T, pager) {
	name, pages := what+"_page", max((len(all)+size-1)/size, 1)
	number, _ := strconv.Atoi(v.input.Get(name))
	number = min(max(number, 1), pages)
	p := pager{What: what, First: (number-1)*size + 1, Last: min(number*size, len(all)), Total: len(all)}
	if number > 1 {
		p.Previous = v.linkWith(name, strconv.Itoa(number-1))
	}
	if number < pages {
		p.Next = v.linkWith(name, strconv.Itoa(number+1))
	}
	return all[p.First-1 : p.Last], p
}

// containsFold reports whether text holds what a person searched for, in any letter case.
func containsFold(text, wanted string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(wanted))
}
