package write

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/refusal"
)

// rowFaults gathers what is wrong with the rows of a request.
type rowFaults struct {
	verb   string // what cannot be done with them
	total  int
	faults map[int]string // by row number
}

func (f *rowFaults) add(number int, faults refusal.Faults) {
	f.faults[number] = strings.Join(faults[:min(len(faults), 5)], " ")
}

// within returns the refusal that names every bad row, or nil. Rows with the same fault share a line, and past size bytes the
// rest are only numbered.
func (f *rowFaults) within(size int) error {
	if len(f.faults) == 0 {
		return nil
	}
	rowsOf := map[string][]int{}
	for _, number := range slices.Sorted(maps.Keys(f.faults)) {
		rowsOf[f.faults[number]] = append(rowsOf[f.faults[number]], number)
	}
	text := fmt.Sprintf("Nothing was written: %d of %d rows cannot be %s. Mend them, and send all the rows again.", len(f.faults), f.total, f.verb)
	// Each numberRuns may pass its room by a few words.
	const slack = 64
	room := size - slack
	var others []int
	for i, fault := range slices.SortedFunc(maps.Keys(rowsOf), func(a, b string) int { return cmp.Compare(rowsOf[a][0], rowsOf[b][0]) }) {
		numbers, lines := rowsOf[fault], ""
		if len(fault) > room/2 {
			fault = strings.ToValidUTF8(fault[:room/2], "") + "…"
		}
		left := room*7/8 - len(text)
		if len(numbers) > 5 || len(numbers) > 1 && len(numbers)*(len(fault)+slack) > left {
			lines = "\nRows " + numberRuns(numbers, max(left-len(fault)-slack, 0)) + ": " + fault
		} else {
			for _, number := range numbers {
				lines += fmt.Sprintf("\nRow %d: %s", number, fault)
			}
		}
		if i == 0 || len(lines) <= left {
			text += lines
		} else {
			others = append(others, numbers...)
		}
	}
	slices.Sort(others)
	if len(others) > 0 {
		text += "\nThese rows have faults too: " + numberRuns(others, room-len(text)) + "."
	}
	return refusal.Invalid.Errorf("%s", text)
}

// numberRuns spells ascending numbers as "1-3, 7", in about room bytes.
func numberRuns(numbers []int, room int) string {
	var out strings.Builder
	for i := 0; i < len(numbers); i++ {
		if out.Len() > room {
			return out.String() + fmt.Sprintf(" and %d more", len(numbers)-i)
		}
		if i > 0 {
			out.WriteString(", ")
		}
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		out.WriteString(strconv.Itoa(numbers[first]))
		if i > first {
			out.WriteString("-" + strconv.Itoa(numbers[i]))
		}
	}
	return out.String()
}
