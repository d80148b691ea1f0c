package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf16"

	"larb/internal/text"
)

// A line is BODY,"hash":"HEX"} where HEX is the SHA-256 of BODY. Hashing the
// bytes, not the fields, lets this code verify fields that it does not know.

func ending(hash string) []byte { return []byte(`,"hash":"` + hash + `"}` + "\n") }

func hashOf(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

// seal returns the line of r, with its newline, and its hash.
func seal(r Record) (line []byte, hash string, err error) {
	r.Hash = ""
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return nil, "", err
	}
	// JSON leaves C1 controls and invisible characters raw, and a line may be shown as it is.
	for _, c := range string(bytes.TrimSuffix(encoded.Bytes(), []byte("}\n"))) {
		if c <= '~' || text.Escape(string(c)) == string(c) {
			line = append(line, string(c)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	hash = hashOf(line)
	return append(line, ending(hash)...), hash, nil
}

// sealed reports whether line, which decodes to r, is as it was written.
func sealed(r Record, line []byte) bool {
	body, ok := bytes.CutSuffix(line, ending(r.Hash))
	return ok && hashOf(body) == r.Hash
}

var errNotRecord = errors.New("not a record")

func decode(line []byte) (Record, error) {
	var r Record
	if err := json.Unmarshal(line, &r); err != nil || r.Version < 1 || r.Hash == "" {
		return Record{}, errNotRecord
	}
	return r, nil
}
