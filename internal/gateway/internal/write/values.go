package write

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/expr"
	"github.com/postern/postern/internal/gateway/internal/scope"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/internal/refusal"
	"github.com/postern/postern/internal/schema"
	"github.com/postern/postern/internal/value"
)

// setValues gives drafts the values that the manifest has for them, field by field. They are all of new rows, or none is.
func (tx *Tx) setValues(v *scope.View, drafts ...*draft) error {
	for i, f := range v.Entity.Fields {
		formula, column := cmp.Or(f.OnCreate, f.Default), v.FieldColumns[i]
		if len(drafts) > 0 && drafts[0].before != nil {
			formula = f.OnUpdate
		}
		if formula == nil {
			continue
		}
		if column == nil { // if it was renamed, the row would lack what the manifest promises
			_, err := v.Require(f.Name)
			return err
		}
		pending := slices.DeleteFunc(slices.Clone(drafts), func(d *draft) bool { return d.Has(column) })
		for len(pending) > 0 {
			done, err := tx.setValue(v, formula, column, pending)
			if err != nil {
				return err
			}
			pending = pending[done:]
		}
	}
	return nil
}

// setValue assigns one column of the first of the drafts, and returns of how many. A random id serves only one.
func (tx *Tx) setValue(v *scope.View, formula *manifest.Formula, column *catalog.Column, drafts []*draft) (int, error) {
	p := v.Probe(drafts[0].before != nil)
	x := p.Value(formula, column)
	if p.Random {
		drafts = drafts[:1]
	}
	rows, after := make([]schema.Row, len(drafts)), make([]schema.Row, len(drafts))
	for i, d := range drafts {
		rows[i], after[i] = d.before, d.after()
	}
	if !p.Changed {
		rows = after
	}
	results, err := tx.Evaluate(p, rows, after, x)
	if err != nil {
		return 0, err
	}
	for i, d := range drafts {
		stored, err := storeComputed(v, column, x.Type(), resultOf(x, results[i][0]))
		if err != nil {
			return 0, refusal.Setup.Errorf("The manifest's %s gives a column of %s a value that it cannot hold. Nothing was written; tell the user.", formula.Key, v.Entity.Slug)
		}
		d.Assign(column, stored)
		if p.Clock || p.Random || slices.ContainsFunc(slices.Concat(p.Columns, p.NewColumns), func(read *catalog.Column) bool { return slices.Contains(d.volatile, read) }) {
			d.volatile = append(d.volatile, column)
		}
	}
	return len(drafts), nil
}

// storeComputed returns what a column holds for a value of some type. A time loses the digits that the column lacks.
func storeComputed(v *scope.View, column *catalog.Column, from value.Type, computed value.Value) (stored value.Value, err error) {
	at, isTime := value.StoredTime(computed.String())
	switch {
	case computed.IsNull():
		return v.TypeOf(column).None(), nil
	case computed.Class() == value.ClassBytes:
		return computed, nil
	case !isTime || !from.Kind.IsCalendar() || from.Kind == value.DateTime && from.Zone != nil:
		return storeText(v, column, computed.String())
	}
	for _, step := range []time.Duration{time.Microsecond, time.Millisecond, time.Second} {
		stored, err = StoreTime(v, column, at.Truncate(step))
		if err == nil {
			break
		}
	}
	return stored, err
}

// StoreTime returns what a column holds for a moment in UTC: a time, a date, seconds since 1970, or true.
func StoreTime(v *scope.View, column *catalog.Column, at time.Time) (value.Value, error) {
	text := at.Format(time.DateTime + ".999999")
	switch t := v.TypeOf(column); {
	case t.Kind == value.Boolean:
		text = "true"
	case t.Kind.IsNumber():
		text = strconv.FormatInt(at.Unix(), 10)
	case t.Kind == value.Date:
		text = at.Format(time.DateOnly)
	case t.Kind == value.Instant || t.Zone != nil:
		text = at.Format(time.RFC3339Nano)
	}
	return storeText(v, column, text)
}

// resultOf returns what a formula came to. A column comes as it is stored, and a constant decoded.
func resultOf(x expr.Expr, cell value.Value) value.Value {
	if _, isConstant := x.(expr.Const); isConstant {
		return cell
	}
	return x.Type().Unpack(cell)
}
