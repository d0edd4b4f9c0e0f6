package manifest

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

const maxSorts = 8

// ParseOrder reads an order such as "total desc, id". A name may hold spaces; blank text is no order.
func ParseOrder(text string) ([]Sort, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if strings.Count(text, ",") >= maxSorts {
		return nil, fmt.Errorf("an order has at most %d terms", maxSorts)
	}
	var sorts []Sort
	for term := range strings.SplitSeq(text, ",") {
		sort := Sort{Name: strings.TrimSpace(term)}
		if sort.Name == "" {
			return nil, errors.New(`an order has a name on each side of a comma, as in "total desc, id"`)
		}
		if i := strings.LastIndexFunc(sort.Name, unicode.IsSpace); i >= 0 {
			if word := strings.ToLower(strings.TrimSpace(sort.Name[i:])); word == "asc" || word == "desc" {
				sort = Sort{Name: strings.TrimSpace(sort.Name[:i]), Desc: word == "desc"}
			}
		}
		sorts = append(sorts, sort)
	}
	return sorts, nil
}

func parseParam(text string) Param {
	text, optional := strings.CutSuffix(strings.TrimSpace(text), "?")
	name, kind, _ := strings.Cut(text, ":")
	name, early := strings.CutSuffix(strings.TrimSpace(name), "?")
	return Param{Name: name, Optional: optional || early, Type: strings.ToLower(strings.TrimSpace(kind))}
}
