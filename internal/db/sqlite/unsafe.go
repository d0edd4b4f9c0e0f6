package sqlite

import (
	"database/sql/driver"
	"errors"
	"reflect"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"
)

// This file holds all that depends on the insides of modernc.org/sqlite. Check it when the driver is upgraded.

// handleOf returns the sqlite3* of a connection, which the driver does not export.
func handleOf(conn driver.Conn) (uintptr, error) {
	handle := reflect.Indirect(reflect.ValueOf(conn)).FieldByName("db")
	if handle.Kind() != reflect.Uintptr {
		return 0, errors.New("this version of the SQLite driver hides its connection's handle")
	}
	return uintptr(handle.Uint()), nil
}

// funcAddress returns a function as the translated C code takes one.
func funcAddress[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

// funcAt returns the function whose address the translated C code keeps in a field.
func funcAt[F any](field uintptr) F {
	address := libc.AtomicLoadPUintptr(field)
	return *(*F)(unsafe.Pointer(&address))
}

// fileControl calls xFileControl of a sqlite3_file*.
func fileControl(tls *libc.TLS, file uintptr, op int32, out uintptr) int32 {
	method := libc.AtomicLoadPUintptr(file) + unsafe.Offsetof(sqlite3.Tsqlite3_io_methods{}.FxFileControl)
	return funcAt[func(*libc.TLS, uintptr, int32, uintptr) int32](method)(tls, file, op, out)
}

// checkReservedLock calls xCheckReservedLock of a sqlite3_file*.
func checkReservedLock(tls *libc.TLS, file, out uintptr) int32 {
	method := libc.AtomicLoadPUintptr(file) + unsafe.Offsetof(sqlite3.Tsqlite3_io_methods{}.FxCheckReservedLock)
	return funcAt[func(*libc.TLS, uintptr, uintptr) int32](method)(tls, file, out)
}
