package write

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/value"
)

// Follow returns the value at a path in the result of an earlier step, such as "id", "ids.0" or "row.total". A field
// of its row needs no "row." before it. The error completes a sentence that starts with the path.
func Follow(result []byte, path string) (json.RawMessage, error) {
	found := follow(result, path)
	if found == nil {
		found = follow(result, "row."+path)
	}
	switch text := value.Literal(found); {
	case found == nil:
		var known []string
		for _, m := range slices.Concat(value.MembersOf(result), value.MembersOf(follow(result, "row"))) {
			known = append(known, m.Name)
		}
		return nil, fmt.Errorf("is not in that step's result, which has %s", names.QuoteAll(known[:min(len(known), 20)]))
	case value.IsAbsent(found):
		return nil, errors.New("is null")
	case policy.IsMasked(text) || value.IsCut(text):
		return nil, errors.New("is masked or cut, so it is not the real value")
	}
	return found, nil
}

func follow(data json.RawMessage, path string) json.RawMessage {
	if path == "" || data == nil {
		return data
	}
	for _, m := range value.MembersOf(data) { // a field's name may have a dot
		if rest, ok := strings.CutPrefix(path+".", m.Name+"."); ok {
			return follow(m.Data, strings.TrimSuffix(rest, "."))
		}
	}
	first, rest, _ := strings.Cut(path, ".")
	var items []json.RawMessage
	at, err := strconv.Atoi(first)
	if err != nil || json.Unmarshal(data, &items) != nil || at < 0 || at >= len(items) {
		return nil
	}
	return follow(items[at], rest)
}

// with returns a list with a further argument, in the order of their names.
func with(args []scope.Arg, arg scope.Arg) ([]scope.Arg, error) {
	at, taken := slices.BinarySearchFunc(args, arg, func(a, b scope.Arg) int { return cmp.Compare(a.Name, b.Name) })
	switch {
	case !taken:
		return slices.Insert(slices.Clone(args), at, arg), nil
	case !value.IsAbsent(args[at].Raw):
		return nil, refusal.Invalid.Errorf("%s is both among the arguments and in from. Choose one.", names.Quote(arg.Name))
	}
	return slices.Replace(slices.Clone(args), at, at+1, arg), nil
}

// With is Request's.
func (r Create) With(_ *scope.View, arg scope.Arg) (_ Request, err error) {
	r.Values, err = with(r.Values, arg)
	return r, err
}

func isKey(v *scope.View, name string) bool {
	return slices.ContainsFunc(v.Entity.Key, func(f *manifest.Field) bool { return f.Wire == name })
}

func (r *OneRow) addKey(arg scope.Arg) (err error) {
	r.Key, err = with(slices.SortedFunc(slices.Values(r.Key), func(a, b scope.Arg) int { return cmp.Compare(a.Name, b.Name) }), arg)
	return err
}

// add takes "set.FIELD" or "increment.FIELD", and reports whether the argument is one of those.
func (e *Edits) add(arg scope.Arg) (ok bool, err error) {
	list, name, _ := strings.Cut(arg.Name, ".")
	arg.Name = name
	switch list {
	case "set":
		e.Values, err = with(e.Values, arg)
	case "increment":
		e.Increment, err = with(e.Increment, arg)
	default:
		return false, nil
	}
	return true, err
}

// With is Request's.
func (r Update) With(v *scope.View, arg scope.Arg) (_ Request, err error) {
	if isKey(v, arg.Name) {
		err = r.addKey(arg)
		return r, err
	}
	if _, unknown := v.Field(arg.Name); unknown != nil {
		if ok, err := r.add(arg); ok {
			return r, err
		}
	}
	r.Values, err = with(r.Values, arg)
	return r, err
}

// With is Request's.
func (r Delete) With(v *scope.View, arg scope.Arg) (Request, error) {
	if !isKey(v, arg.Name) {
		return nil, refusal.Invalid.Errorf("A delete takes only its key from an earlier step, and %s is no part of that.", names.Quote(arg.Name))
	}
	err := r.addKey(arg)
	return r, err
}

const filtersPrefix = "filters."

// With is Request's.
func (r UpdateMany) With(_ *scope.View, arg scope.Arg) (_ Request, err error) {
	name, ok := strings.CutPrefix(arg.Name, filtersPrefix)
	if ok {
		arg.Name = name
		r.Filters, err = with(r.Filters, arg)
		return r, err
	}
	if ok, err := r.add(arg); ok {
		return r, err
	}
	return nil, refusal.Invalid.Errorf(`In from, say whether %s picks the rows or is their new value: put "filters." or "set." before it.`, names.Quote(arg.Name))
}

// With is Request's.
func (r DeleteMany) With(_ *scope.View, arg scope.Arg) (_ Request, err error) {
	arg.Name = strings.TrimPrefix(arg.Name, filtersPrefix)
	r.Filters, err = with(r.Filters, arg)
	return r, err
}

func inEveryRow(rows [][]scope.Arg, arg scope.Arg) (_ [][]scope.Arg, err error) {
	rows = slices.Clone(rows)
	for i := 0; i < len(rows) && err == nil; i++ {
		if rows[i] != nil {
			rows[i], err = with(rows[i], arg)
		}
	}
	return rows, err
}

// With is Request's.
func (r Import) With(_ *scope.View, arg scope.Arg) (_ Request, err error) {
	r.Rows, err = inEveryRow(r.Rows, arg)
	return r, err
}

// With is Request's.
func (r Upsert) With(_ *scope.View, arg scope.Arg) (_ Request, err error) {
	r.Rows, err = inEveryRow(r.Rows, arg)
	return r, err
}
