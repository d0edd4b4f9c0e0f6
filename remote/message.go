package remote

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/segmentio/encoding/json"

	"github.com/postern/postern/internal/jsonsize"
)

const (
	maxBody   = 4 << 20
	smallBody = 64 << 10 // any number of bodies below this size may be in memory
	maxBatch  = 64
)

// A message is as much of a client's message as routing and the log need.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"` // nil unless it is a string or a 64-bit integer
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`

	text          []byte
	tool          string
	wantsProgress bool
}

func (m message) isCall() bool { return m.ID != nil && m.Method != "" }

func invalid(why string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "invalid request: " + why}
}

func errorReply(id json.RawMessage, fault *jsonrpc.Error) []byte {
	return encode(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *jsonrpc.Error  `json:"error"`
	}{"2.0", id, fault})
}

// readBody returns a body that is JSON within the limits, or answers the request and returns nil.
func (s *server) readBody(x *exchange) []byte {
	refuse := func(status int, fault *jsonrpc.Error) []byte {
		x.sendReply(status, errorReply(nil, fault))
		return nil
	}
	r := x.request
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return refuse(http.StatusUnsupportedMediaType, invalid("Content-Type must be application/json"))
	}
	limited := http.MaxBytesReader(x.ResponseWriter, r.Body, maxBody)
	body, err := io.ReadAll(io.LimitReader(limited, smallBody))
	if err == nil && len(body) == smallBody {
		if !s.largeBodies.take(x.user) {
			x.refuseBusy("Too many large requests are being served. Try again shortly.")
			return nil
		}
		x.release = func() { s.largeBodies.release(x.user) }
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), limited))
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return refuse(http.StatusRequestEntityTooLarge, invalid("the message is larger than 4 MiB"))
	} else if err != nil {
		return refuse(http.StatusRequestTimeout, invalid("the body did not arrive whole and in time"))
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")))
	if jsonsize.TooDeep(body) {
		return refuse(http.StatusBadRequest, invalid("the message nests deeper than 64"))
	}
	if !utf8.Valid(body) || !json.Valid(body) {
		return refuse(http.StatusBadRequest, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "parse error: the body is not JSON in UTF-8"})
	}
	return body
}

// parseMessage returns the id, if there is one to echo, even with a fault.
func parseMessage(text []byte) (message, *jsonrpc.Error) {
	m := message{text: text}
	wellTyped := parse(text, &m)
	if _, err := strconv.ParseInt(string(m.ID), 10, 64); err != nil && m.ID != nil && m.ID[0] != '"' {
		return message{}, invalid(`"id" must be a string or a 64-bit integer`)
	}
	switch {
	case !wellTyped || m.Method == "" && m.Result == nil && m.Error == nil:
		return m, invalid(`a message must be an object whose "method" is a string`)
	case m.Version != "2.0":
		return m, invalid(`"jsonrpc" must be "2.0"`)
	case jsonsize.Crowded(text):
		return m, invalid(jsonsize.TooCrowded)
	}
	var params struct {
		Name string `json:"name"`
		Meta struct {
			Progress json.RawMessage `json:"progressToken"`
		} `json:"_meta"`
	}
	if m.Method == "tools/call" && parse(m.Params, &params) {
		m.tool, m.wantsProgress = params.Name, params.Meta.Progress != nil
	}
	return m, nil
}

// errorCode returns the code of a reply that is an error, or 0.
func errorCode(reply []byte) int64 {
	var r struct {
		Error jsonrpc.Error `json:"error"`
	}
	parse(reply, &r)
	return r.Error.Code
}

// parse matches names exactly, as the SDK does, so that both see the same message.
func parse(text []byte, into any) bool {
	_, err := json.Parse(text, into, json.DontCopyRawMessage|json.DontMatchCaseInsensitiveStructFields)
	return err == nil
}
