package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// header starts every record. Its newline ends whatever a crash or a full
	// disk left of the record before, so that only that one is lost.
	header = "\n" + `{"version":`
	// maxRecord bounds one line of a log. It holds 100,000 operands or so.
	maxRecord = 32 << 20
)

// errNewer marks an event in a format that this program does not know.
var errNewer = errors.New("written by a newer rmguard; upgrade to read it")

// encode returns the record of e, shortened if it would not fit.
func encode(e Event) ([]byte, error) {
	for range maxShortenings {
		var b bytes.Buffer
		b.WriteByte('\n')
		enc := json.NewEncoder(&b)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(e); err != nil || b.Len() <= maxRecord {
			return b.Bytes(), err
		}
		e = shortenToFolders(e)
	}
	return nil, errors.New("the event is too large")
}

func decode(line []byte) (Event, error) {
	var e Event
	err := json.Unmarshal(line, &e)
	switch {
	case e.Version > version:
		return Event{}, fmt.Errorf("format %d, %w", e.Version, errNewer)
	case err != nil:
		return Event{}, err
	case e.Version != version || e.ID == "" || e.Outcome == "" || e.Argv == nil:
		return Event{}, errors.New("not an event")
	}
	// Go reads some times that it will not write, and one such would stop a whole listing.
	e.Time = e.Time.UTC()
	_, err = e.Time.MarshalJSON()
	return e, err
}
