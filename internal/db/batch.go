package db

import (
	"iter"

	"github.com/postern/postern/internal/value"
)

// Limits on the rows and the values of one statement.
const (
	MaxBatchRows   = 500
	MaxBatchValues = 2000
	maxBatchBytes  = 1 << 20
)

// Batches splits rows of values into runs that fit one statement.
func Batches(rows [][]value.Value) iter.Seq[[][]value.Value] {
	return func(yield func([][]value.Value) bool) {
		for len(rows) > 0 {
			n, values, size := 0, 0, 0
			for ; n < min(len(rows), MaxBatchRows) && values < MaxBatchValues && size < maxBatchBytes; n++ {
				for _, v := range rows[n] {
					values, size = values+1, size+v.Size()
				}
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}
