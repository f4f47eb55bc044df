package prompt

import (
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/text"
)

// A cancellation is ErrCancelled with a reason. As a constant it costs nothing at start-up.
type cancellation string

const (
	errPasted    cancellation = "the answers must be typed, one after the other, not pasted"
	errWrongWord cancellation = "what was typed did not match"
)

func (c cancellation) Error() string { return ErrCancelled.Error() + ": " + string(c) }
func (c cancellation) Unwrap() error { return ErrCancelled }

// maxAnswer bounds what is kept of typing; it is above any file name.
const maxAnswer = 512

type step int

const (
	askYes step = iota
	askWord
	finished
)

// A dialogue decides what keys mean. Both forms of the prompt share it, and it
// touches no terminal.
type dialogue struct {
	needsEnter bool // the first answer is a line, as "[y/N]" suggests, rather than a key
	// offer is the Text of an Offer, if "a" is an answer, and tookOffer is set once that has been given.
	offer     string
	tookOffer bool
	step      step
	typed     []rune
	result    error // once finished; nil means confirmed
}

// handleKeys takes keys that arrived together. An answer counts only as the last of
// them, because whatever follows it was sent before the next question was seen.
func (d *dialogue) handleKeys(keys []key, word string) {
	switch {
	case slices.Contains(keys, keyInterrupt):
		d.finish(errCtrlC)
	case slices.Contains(keys, keyPaste):
		d.finish(errPasted)
	case slices.Contains(keys, keyCancel):
		d.finish(ErrCancelled)
	case d.step == askYes && !d.needsEnter:
		d.handleYesKey(keys)
	default:
		d.handleLine(keys, word)
	}
}

func (d *dialogue) handleYesKey(keys []key) {
	isOffer := func(k key) bool { return k == 'a' && d.offer != "" }
	at := slices.IndexFunc(keys, func(k key) bool { return k == keyEnter || isOffer(k) || strings.ContainsRune("yYnNqQ", rune(k)) })
	if at < 0 {
		return
	}
	before, after := keys[:at], keys[at+1:]
	typedAhead := slices.ContainsFunc(before, func(k key) bool { return k >= 0 })
	followed := len(after) > 0 && !slices.Equal(after, []key{keyEnter})
	switch {
	case keys[at] != 'y' && keys[at] != 'Y' && keys[at] != 'a':
		d.finish(ErrCancelled)
	case typedAhead || followed:
		d.finish(errPasted)
	default:
		d.step, d.tookOffer = askWord, isOffer(keys[at])
	}
}

func (d *dialogue) handleLine(keys []key, word string) {
	if d.step == askWord && word == "" { // there is no question yet, so this is typed ahead
		if slices.Contains(keys, keyEnter) {
			d.finish(ErrCancelled)
		}
		return
	}
	for i, k := range keys {
		switch {
		case k == keyEnter && i < len(keys)-1:
			d.finish(errPasted)
			return
		case k == keyEnter:
			d.answer(strings.TrimSpace(string(d.typed)), word)
		case k == keyBackspace && len(d.typed) > 0:
			d.typed = d.typed[:len(d.typed)-1]
		case k == keyClear:
			d.typed = nil
		case k >= 0 && len(d.typed) < maxAnswer:
			d.typed = append(d.typed, rune(k))
		}
	}
}

func (d *dialogue) answer(line, word string) {
	switch {
	case d.step == askYes && (strings.EqualFold(line, "y") || strings.EqualFold(line, "yes")):
		d.step = askWord
	case d.step == askYes && d.offer != "" && strings.EqualFold(line, "a"):
		d.step, d.tookOffer = askWord, true
	case d.step == askYes || line == "":
		d.finish(ErrCancelled)
	case line == word:
		d.finish(nil)
	default:
		d.finish(errWrongWord)
	}
}

func (d *dialogue) finish(result error) { d.step, d.result = finished, result }

func question(word string) string { return `Type "` + text.Safe(word) + `" to confirm: ` }

const stillCounting = "Still counting. The last question follows; Esc cancels."
