package value

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/ewkb"
	"github.com/twpayne/go-geom/encoding/wkt"
)

// The forms of a geometry, whose text is EWKT, as in SRID=4326;POINT(13.4 52.5). PostGIS has EWKB in hexadecimal, and
// MySQL the SRID before the WKB.
var (
	EWKB          = &Form{Name: "ewkb", Kind: Text, pack: packEWKB, unpack: unpackEWKB}
	MySQLGeometry = &Form{Name: "mysql_geometry", Kind: Text, Carrier: Type{Kind: Blob}, pack: packMySQLGeometry, unpack: unpackMySQLGeometry}
)

const (
	sridPrefix = "SRID="
	sridBytes  = 4
	// maxGeometryParts bounds how deep collections can nest.
	maxGeometryParts = 1000
)

var errNotGeometry = errors.New(`must be a geometry as well-known text, such as "POINT(13.4 52.5)" or "SRID=4326;POINT(13.4 52.5)"`)

func parseEWKT(text string) (g geom.T, srid int, err error) {
	if head, rest, has := strings.Cut(text, ";"); has {
		n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToUpper(head), sridPrefix), 10, 31)
		if err != nil {
			return nil, 0, errNotGeometry
		}
		srid, text = int(n), rest
	}
	if strings.Count(strings.ToUpper(text), "COLLECTION") > maxGeometryParts {
		return nil, 0, errNotGeometry
	}
	g, err = wkt.Unmarshal(text)
	if err != nil {
		return nil, 0, errNotGeometry
	}
	return g, srid, nil
}

// ewktOf spells EWKB as PostGIS does. An srid of 0 leaves the geometry's own.
func ewktOf(data []byte, srid int) (Value, bool) {
	g, err := ewkb.Unmarshal(data)
	if err != nil {
		return Value{}, false
	}
	text, err := wkt.Marshal(g)
	text = strings.NewReplacer(" (", "(", ", ", ",").Replace(text)
	srid = max(srid, g.SRID())
	if srid > 0 {
		text = sridPrefix + strconv.Itoa(srid) + ";" + text
	}
	return String(text), err == nil
}

func packEWKB(decoded Value) (Value, error) {
	g, srid, err := parseEWKT(decoded.String())
	if err == nil {
		g, err = geom.SetSRID(g, srid)
	}
	if err != nil {
		return Value{}, errNotGeometry
	}
	data, err := ewkb.Marshal(g, ewkb.NDR)
	if err != nil {
		return Value{}, errNotGeometry
	}
	return String(strings.ToUpper(hex.EncodeToString(data))), nil
}

func unpackEWKB(stored Value) (Value, bool) {
	data, err := hex.DecodeString(stored.String())
	if err != nil {
		return stored, false
	}
	return ewktOf(data, 0)
}

func packMySQLGeometry(decoded Value) (Value, error) {
	g, srid, err := parseEWKT(decoded.String())
	if err != nil {
		return Value{}, err
	}
	data, err := ewkb.Marshal(g, ewkb.NDR)
	if err != nil || g.Stride() > 2 {
		return Value{}, errNotGeometry
	}
	return TakeBytes(append(binary.LittleEndian.AppendUint32(nil, uint32(srid)), data...)), nil
}

func unpackMySQLGeometry(stored Value) (Value, bool) {
	if stored.class != ClassBytes || len(stored.text) < sridBytes {
		return stored, false
	}
	return ewktOf(stored.View()[sridBytes:], int(binary.LittleEndian.Uint32(stored.View())))
}
