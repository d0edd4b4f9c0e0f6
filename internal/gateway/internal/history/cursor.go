package history

import (
	"cmp"
	"context"
	"crypto/cipher"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/lazy"
	"github.com/postern/postern/internal/refusal"
)

// A history's cursor is the id below which the next page starts. Mostly that is an entry which the caller
// has just seen. Where the bound on work ended a page it is anyone's, and since an id tells a time, it is encrypted.
// So is one among a change's rows, which has the id and a place: that would count the rows which the caller may not see.

const sealedMark, placeMark = "~", " "

var (
	plainCursor  = lazy.Regexp(`^[0-9a-z]{20}$`)
	errBadCursor = refusal.Invalid.Errorf("The cursor is not one that this tool gave. Pass next_cursor unchanged, or leave cursor out to start again.")
)

// Cursor returns the cursor of the entries that come after e.
func (e Entry) Cursor() string { return cmp.Or(e.cursor, e.ID) }

// Resume moves the search to its filter's Cursor, if it has one.
func (q *Search) Resume(ctx context.Context) error {
	if q.Cursor == "" {
		return nil
	}
	id, err := q.openCursor(ctx, q.Cursor)
	id, place, ofRows := strings.Cut(id, placeMark)
	switch {
	case err != nil:
		return err
	case ofRows != q.EachRow || ofRows && id != q.ID:
		return errBadCursor
	case ofRows:
		q.place, err = strconv.Atoi(place)
	default:
		q.below(id)
	}
	return err
}

func (q *Search) cursorCipher(ctx context.Context) (cipher.AEAD, error) {
	ctx, cancel := context.WithTimeout(ctx, q.m.Settings.QueryTimeout())
	defer cancel()
	aead, err := q.store.Cipher(ctx, "history cursor")
	if err != nil {
		q.log.Error("the state database did not give the key for cursors", "error", err)
		return nil, refusal.Setup.Errorf("This search needs a cursor, which needs Postern's state database. Narrow it with since and until, and tell the user to check that database.")
	}
	return aead, nil
}

func (q *Search) sealCursor(ctx context.Context, id string) (string, error) {
	aead, err := q.cursorCipher(ctx)
	if err != nil {
		return "", err
	}
	return q.seal(aead, id), nil
}

func (q *Search) seal(aead cipher.AEAD, text string) string {
	return sealedMark + base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, []byte(text), []byte(q.caller.Login)))
}

func (q *Search) openCursor(ctx context.Context, cursor string) (id string, err error) {
	if plainCursor().MatchString(cursor) {
		return cursor, nil
	}
	text, marked := strings.CutPrefix(cursor, sealedMark)
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if !marked || err != nil {
		return "", errBadCursor
	}
	aead, err := q.cursorCipher(ctx)
	if err != nil {
		return "", err
	}
	plain, err := aead.Open(nil, nil, sealed, []byte(q.caller.Login))
	if err != nil {
		return "", errBadCursor
	}
	return string(plain), nil
}
