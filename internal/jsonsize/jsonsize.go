// Package jsonsize measures JSON before it is decoded, which can take a hundred bytes for each two of text.
package jsonsize

import (
	"bytes"

	"github.com/segmentio/encoding/json"
)

// Wider reports whether text is an array or an object of more than most members, which is at least 1.
func Wider(text []byte, most int) bool {
	if len(text) < 2*most || bytes.Count(text, []byte(",")) < most {
		return false
	}
	commas := 0
	for tokens := json.NewTokenizer(text); commas < most && tokens.Next(); {
		if tokens.Delim == ',' && tokens.Depth == 1 {
			commas++
		}
	}
	return commas == most
}

// MaxDepth is how many levels of arrays and objects a client's JSON may have.
const MaxDepth = 64

// TooDeep reports whether text nests deeper than [MaxDepth].
func TooDeep(text []byte) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth {
		return false
	}
	for tokens := json.NewTokenizer(text); tokens.Next(); {
		if (tokens.Delim == '{' || tokens.Delim == '[') && tokens.Depth >= MaxDepth {
			return true
		}
	}
	return false
}

const maxValues = 10_000

// TooCrowded is the reason to refuse a message that is [Crowded].
const TooCrowded = "the message has more than 10,000 values outside its arguments"

// Crowded reports whether a JSON-RPC message has too many values outside params.arguments. The SDK
// decodes those into maps, and leaves a tool's arguments as text.
func Crowded(message []byte) bool {
	if len(message) < 2*maxValues {
		return false
	}
	values, inArguments := 0, false
	for tokens := json.NewTokenizer(message); values <= maxValues && tokens.Next(); {
		switch tokens.Delim {
		case '{', '[', ',': // one comes before each value
			if !inArguments {
				values++
			}
		case 0:
			if tokens.IsKey && tokens.Depth <= 2 {
				inArguments = tokens.Depth == 2 && string(tokens.Value) == `"arguments"`
			}
		}
	}
	return values > maxValues
}
