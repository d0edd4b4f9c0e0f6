package value

import (
	"errors"
	"testing"
)

func TestFormsPackAndUnpack(t *testing.T) {
	const at, id = "1969-07-20T20:17:40Z", "6ccd780c-baba-1026-9564-5b8c656024db"
	tested := map[*Form]bool{}
	for _, c := range []struct {
		form            string
		decoded, stored Value
	}{
		{"unix_seconds", String(at), Int(-14182940)},
		{"unix_ms", String("1969-12-31T23:59:59.999Z"), Int(-1)},
		{"unix_us", String("2024-01-01T00:00:00.000001Z"), Int(1704067200000001)},
		{"unix_ns", String("2024-01-01T00:00:00.000000001Z"), Int(1704067200000000001)},
		{"julian_day", String("2000-01-01T18:00:00Z"), Real(2451545.25)},
		{"go_time", String(at), String("1969-07-20 20:17:40 +0000 UTC")},
		{"sql_offset", String(at), String("1969-07-20 20:17:40+00:00")},
		{"sql_ms_offset", String(at), String("1969-07-20 20:17:40.000 +00:00")},
		{"iso_ms", String(at), String("1969-07-20T20:17:40.000Z")},
		{"iso_ms_offset", String(at), String("1969-07-20T20:17:40.000+00:00")},
		{"iso_local", String("1969-07-20 20:17:40.5"), String("1969-07-20T20:17:40.5")},
		{"sql_us", String("1969-07-20 20:17:40"), String("1969-07-20 20:17:40.000000")},
		{"sql_local", String("1969-07-20 20:17:40"), String("1969-07-20 20:17:40")},
		{"time_us", String("09:00:00"), String("09:00:00.000000")},
		{"rails_time", String("09:00:00.5"), String("2000-01-01 09:00:00.5")},
		{"t_f", Bool(true), String("t")},
		{"y_n", Bool(false), String("N")},
		{"yes_no", Bool(true), String("yes")},
		{"true_false", Bool(false), String("false")},
		{"hex_uuid", String(id), String("6ccd780cbaba102695645b8c656024db")},
		{"binary_uuid", String(id), Bytes([]byte("\x6c\xcd\x78\x0c\xba\xba\x10\x26\x95\x64\x5b\x8c\x65\x60\x24\xdb"))},
		{"binary_uuid_swapped", String(id), Bytes([]byte("\x10\x26\xba\xba\x6c\xcd\x78\x0c\x95\x64\x5b\x8c\x65\x60\x24\xdb"))},
		{"ewkb", String("SRID=4326;POINT(1 2)"), String("0101000020E6100000000000000000F03F0000000000000040")},
		{"mysql_geometry", String("POINT(1 2)"), Bytes([]byte("\x00\x00\x00\x00\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\xf0\x3f\x00\x00\x00\x00\x00\x00\x00\x40"))},
	} {
		form := FormNamed(c.form)
		tested[form] = true
		if stored, err := form.Pack(c.decoded); stored != c.stored || err != nil {
			t.Errorf("%s packs %s as %q, %v", c.form, c.decoded, stored, err)
		}
		if decoded, ok := form.Unpack(c.stored); decoded != c.decoded || !ok {
			t.Errorf("%s unpacks %q as %s, %t", c.form, c.stored, decoded, ok)
		}
		if v, ok := form.Unpack(String("soon")); ok || v != String("soon") {
			t.Errorf("%s unpacks a word as %s", c.form, v)
		}
	}
	if len(tested) != len(Forms) {
		t.Errorf("%d of %d forms are tested", len(tested), len(Forms))
	}
}

func TestAFormRoundsNothing(t *testing.T) {
	for _, name := range []string{"unix_seconds", "unix_ms", "julian_day", "iso_ms", "sql_us"} {
		if _, err := FormNamed(name).Pack(String("2024-01-01 00:00:00.0000001")); !errors.Is(err, ErrInexact) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := FormNamed("unix_ns").Pack(String("2263-01-01")); !errors.Is(err, errOutOfRange) {
		t.Errorf("past 64 bits: %v", err)
	}
	if at, _ := FormNamed("unix_seconds").Unpack(Real(1704067200.25)); at != String("2024-01-01T00:00:00.25Z") {
		t.Errorf("a fraction of a second gives %s", at)
	}
}

func TestACountKeepsTheFractionThatItsColumnDoes(t *testing.T) {
	for _, c := range []struct {
		form, column, at, want string
		err                    error
	}{
		{"unix_seconds", "double", "2024-01-01T00:00:00.25Z", "1704067200.25", nil},
		{"unix_seconds", "numeric", "1969-12-31T23:59:59.25Z", "-0.75", nil},
		{"unix_ms", "double", "2024-01-01T00:00:00.0015Z", "1704067200001.5", nil},
		{"unix_seconds", "decimal(12,1)", "2024-01-01T00:00:00.25Z", "1704067200.2", ErrInexact},
		{"unix_seconds", "decimal(12,0)", "2024-01-01T00:00:00.25Z", "1704067200", ErrInexact},
		{"unix_seconds", "bigint", "2024-01-01T00:00:00.25Z", "1704067200", ErrInexact},
	} {
		column, _ := ParseType(c.column)
		if got, err := FormNamed(c.form).PackFor(column, String(c.at)); got.String() != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s of %s in a %s: %s, %v", c.form, c.at, c.column, got, err)
		}
	}
}
