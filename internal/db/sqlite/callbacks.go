package sqlite

import (
	"errors"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/expr/function"
	"github.com/postern/postern/internal/value"
)

// SQLite runs in Postern's own process, so the functions of an agent's SQL belong to a connection: they stop with its
// statement, and count the memory that it holds.

const (
	// maxHeld is the most bytes that one statement may hold in its calls' values, and again in what it collects.
	maxHeld = 32 << 20
	// minHeld is the size below which a call is not counted. There are too few calls in a statement to matter.
	minHeld = 4 << 10
	// freeCalls is how many calls on text never hold too much. A statement may spell each of them three times.
	freeCalls = 20
)

var errTooMuchMemory = errors.New("the statement holds too much text")

// callback is a SQL function as SQLite calls it.
type callback func(tls *libc.TLS, site uintptr, argc int32, argv uintptr)

// footprint is the memory of the running statement. Each call in its text keeps its last values.
type footprint struct {
	bySite          map[uintptr]int
	held, collected int
}

func (f *footprint) hold(site uintptr, bytes int) error {
	if bytes < minHeld || bytes <= f.bySite[site] {
		return nil
	}
	if f.bySite == nil {
		f.bySite = map[uintptr]int{}
	}
	f.held += bytes - f.bySite[site]
	f.bySite[site] = bytes
	if f.held > maxHeld && len(f.bySite) > 3*freeCalls {
		return errTooMuchMemory
	}
	return nil
}

func (c *connection) addFunctions() error {
	return errors.Join(
		c.addFunction("postern_plain", 2, func(args []value.Value) (value.Value, error) {
			return decode(value.Kind(args[0].Int()), args[1]), nil
		}),
		c.addFunction("postern_unpack", 2, func(args []value.Value) (value.Value, error) {
			if at := args[0].Int(); at >= 0 && at < int64(len(value.Forms)) {
				if decoded, ok := value.Forms[at].Unpack(args[1]); ok {
					return decode(value.Forms[at].Kind, decoded), nil
				}
			}
			return value.Value{}, nil
		}),
		c.addFunction("postern_time", 1, func(args []value.Value) (value.Value, error) {
			if at, ok := value.StoredTime(args[0].String()); ok && args[0].Class() == value.ClassText {
				return value.String(at.Format(sortableTime)), nil
			}
			return value.Value{}, nil
		}),
		c.addFunction("postern_call", -1, func(args []value.Value) (value.Value, error) {
			if len(args) > 0 { // a view in the file could call it with anything
				if at := args[0].Int(); at >= 0 && at < int64(len(function.All)) && len(args) == 1+len(function.All[at].Params) {
					return apply(function.All[at], args[1:])
				}
			}
			return value.Value{}, errors.New("there is no such function")
		}),
		c.addFunction("postern_collect", 1, func(args []value.Value) (value.Value, error) {
			c.footprint.collected += 8 + len(args[0].View())
			if c.footprint.collected > maxHeld {
				return value.Value{}, errTooMuchMemory
			}
			return args[0], nil
		}))
}

func (c *connection) addFunction(name string, argCount int32, f func([]value.Value) (value.Value, error)) error {
	var args []value.Value
	call := func(site uintptr, argc int32, argv uintptr) (result value.Value, err error) {
		const word = 8
		defer func() { clear(args) }()
		args = args[:0]
		bytes := 0
		for i := range uintptr(argc) {
			v, err := c.read(libc.AtomicLoadPUintptr(argv + i*word))
			if err != nil {
				return v, err
			}
			args, bytes = append(args, v), bytes+len(v.View())
		}
		if bytes >= minHeld && c.ctx.Err() != nil { // SQLite looks for an interrupt only between rows
			return result, c.ctx.Err()
		}
		result, err = f(args)
		if err != nil || argCount > 0 { // only a call can hold more than a stored value
			return result, err
		}
		return result, c.footprint.hold(site, bytes+len(result.View()))
	}
	var entry callback = func(tls *libc.TLS, site uintptr, argc int32, argv uintptr) {
		result, err := call(site, argc, argv)
		if err != nil {
			result = value.String(computeFailed + err.Error())
		}
		give(tls, site, result, err != nil)
	}
	c.callbacks = append(c.callbacks, entry)
	text, err := libc.CString(name)
	if err != nil {
		return err
	}
	defer libc.Xfree(c.tls, text)
	return c.failure(sqlite3.Xsqlite3_create_function(c.tls, c.handle, text, argCount, sqlite3.SQLITE_UTF8|sqlite3.SQLITE_DETERMINISTIC, 0, funcAddress(entry), 0, 0))
}

// give sets a function's result, or the message of its failure.
func give(tls *libc.TLS, site uintptr, v value.Value, failed bool) {
	switch v.Class() {
	case value.ClassNull:
		sqlite3.Xsqlite3_result_null(tls, site)
		return
	case value.ClassInt:
		sqlite3.Xsqlite3_result_int64(tls, site, v.Int())
		return
	case value.ClassReal:
		sqlite3.Xsqlite3_result_double(tls, site, v.Real())
		return
	default:
	}
	const copyIt = ^uintptr(0) // SQLITE_TRANSIENT
	size := len(v.View())
	data := tls.Alloc(size + 1)
	defer tls.Free(size + 1)
	copy(libc.GoBytes(data, size), v.View())
	switch {
	case failed:
		sqlite3.Xsqlite3_result_error(tls, site, data, int32(size))
	case v.Class() == value.ClassBytes:
		sqlite3.Xsqlite3_result_blob(tls, site, data, int32(size), copyIt)
	default:
		sqlite3.Xsqlite3_result_text(tls, site, data, int32(size), copyIt)
	}
}
