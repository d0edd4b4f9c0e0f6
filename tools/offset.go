package tools

import (
	"bytes"
	"slices"
	"sort"

	"github.com/postern/postern/internal/value"
)

var offsetProperty = integer("offset", "The next_offset of the last result, to go on from there.")

const badOffset = `"offset" must be the next_offset of an earlier result. Leave it out to start again.`

// listPage returns as many entries from an offset as fit in limit bytes, after the members that head adds.
func listPage(name string, entries [][]byte, offset int64, limit int, head func(*value.Object)) ([]byte, error) {
	if offset < 0 || offset > 0 && offset >= int64(len(entries)) {
		return nil, invalidParams(badOffset)
	}
	return longestPage(int(offset), len(entries), limit, func(to int) (*value.Object, int) {
		list := slices.Concat([]byte{'['}, bytes.Join(entries[offset:to], []byte{','}), []byte{']'})
		page := value.NewObject(len(list) + 128)
		head(page)
		return page.Raw(name, list), to
	}), nil
}

// longestPage returns the longest page from an offset that fits in limit bytes. part renders one up to
// an offset, or to an earlier one that it returns.
func longestPage(from, end, limit int, part func(to int) (*value.Object, int)) []byte {
	page := func(to int) []byte {
		o, next := part(to)
		if next < end {
			o.Int("next_offset", next)
		}
		return o.JSON()
	}
	if whole := page(end); len(whole) <= limit {
		return whole
	}
	return page(from + sort.Search(end-from, func(n int) bool { return len(page(from+n+1)) > limit }))
}
