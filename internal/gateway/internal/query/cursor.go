package query

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"math"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/value"
)

// cursor is a place in a list: Skip rows past the row whose order terms hold After. It holds only
// values that the caller may see and needs no signature, since a forged one is no more than a filter.
// Its text ends in a checksum, or one that a model miscopied would pass over rows without a word.
type cursor struct {
	Question uint32        `json:"q"`
	After    []value.Value `json:"a,omitempty"`
	Skip     int           `json:"s,omitempty"`
	// Total, unless 0, is what an earlier page counted.
	Total int `json:"t,omitempty"`
}

// maxCursorValues bounds the JSON of After. Past it, a cursor counts rows from the last place that fitted.
const maxCursorValues = 256

// question fingerprints what a cursor is good for.
func (sel *selection) question(o order) uint32 {
	text := []byte(sel.root.Entity.Slug)
	if team := sel.root.Access.Team; team != nil {
		text = append(append(text, 0), team.Slug...)
	}
	for i, t := range o.terms {
		text = strconv.AppendBool(append(append(text, o.paths[i]...), t.X.(*expr.Column).Column.Name...), t.Desc)
	}
	return crc32.ChecksumIEEE(text) + sel.checksum()
}

// checksum adds up those of the conditions, so that the order in which they come does not matter.
func (sel *selection) checksum() (sum uint32) {
	var text []byte
	for i, c := range slices.Concat(sel.all, sel.oneOf) {
		text = strconv.AppendBool(append(append(text[:0], c.path...), c.op...), i < len(sel.all))
		for _, v := range c.values {
			text = v.AppendExact(text)
		}
		if c.related != nil {
			text = strconv.AppendUint(text, uint64(c.related.checksum()), 10)
		}
		sum += crc32.ChecksumIEEE(text)
	}
	return sum
}

func (sel *selection) readCursor(text string, o order) cursor {
	at := cursor{Question: sel.question(o)}
	if text == "" {
		return at
	}
	given, ok := decodeCursor(text)
	switch {
	case !ok:
		sel.faults.Add("The cursor is not one that this tool gave. Pass next_cursor unchanged, or leave cursor out to start again.")
	case given.Question != at.Question || given.After != nil && (!o.keyed || len(given.After) != len(o.terms)):
		others := "other filters or another order"
		if sel.root.Access.Manifest.HasTeams() {
			others = "another team, " + others
		}
		sel.faults.Add("The cursor belongs to %s. Repeat those of the first call, or leave cursor out to start again.", others)
	}
	return given
}

func decodeCursor(text string) (at cursor, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || end > 2*maxCursorValues || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return at, false
	}
	err = json.Unmarshal(data[:end], &at)
	isDigest := func(v value.Value) bool { return v.Class() == value.ClassDigest }
	return at, err == nil && !slices.ContainsFunc(at.After, isDigest) && min(at.Skip, at.Total) >= 0 && at.Skip <= math.MaxInt32
}

// next returns the cursor that follows a page of n rows. last holds the order terms of its last row,
// or is nil if those do not mark a place.
func (at cursor) next(last []value.Value, n int) string {
	size := 0
	for _, v := range last {
		size += len(v.AppendExact(nil)) + 1
	}
	if len(last) > 0 && size <= maxCursorValues {
		at.After, at.Skip = last, 0
	} else {
		at.Skip += n
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(at) // values always marshal
	text := bytes.TrimSpace(data.Bytes())
	return base64.RawURLEncoding.EncodeToString(binary.LittleEndian.AppendUint32(text, crc32.ChecksumIEEE(text)))
}
