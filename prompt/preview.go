// Package prompt shows what a command would destroy and asks a person, twice,
// whether to go on: first for a "y", then for a typed word.
//
// It knows nothing of files or rules; the caller describes them in a [Preview].
// It keeps these invariants:
//
//   - Answers come from the terminal device, and only after their question.
//     A pipe, a paste and keys typed ahead never confirm.
//   - Every string in a Preview is escaped before it is shown, so it may hold any bytes.
//   - The terminal is never queried, and is left as it was found.
package prompt

// A Preview describes what a command would do, as far as is known so far.
type Preview struct {
	// Headline says it in one sentence: "rm would remove everything in /show/ts2".
	Headline string
	// Rules are the reasons for asking.
	Rules []Rule
	// Facts are the labelled lines under the headline.
	Facts []Fact
	// Rows are the top level of the tree that the person can browse.
	Rows []Row
	// Word is what must be typed to confirm. While it is empty nothing confirms.
	Word string
	// Counting is true while a later Preview may know more.
	Counting bool
}

// An Offer is a wider thing that the person may confirm in place of a Preview, by answering "a".
type Offer struct {
	// Text says what that would be: "allow the rest of this job in /show/ts2".
	Text string
	// Preview describes it. It is not called until the person has asked to see it, and must not block.
	Preview func() Preview
}

// A Rule is one reason for asking.
type Rule struct {
	Source string // where it is written: "/etc/rmguard/policy.yaml:3"
	Reason string // its author's words, if any
}

// A Fact is one labelled line. An empty Label continues the fact before it.
type Fact struct {
	Label string
	Text  string
	Tone  Tone
}

// A Tone says how much a fact matters. It sets the colour, and which facts are
// left out first when the screen is short.
type Tone int

// The tones, from the least urgent to the most.
const (
	Normal  Tone = iota
	Warning      // yellow
	Strong       // bold: the fact to read first
	Danger       // red
)

// A Row is a file, a folder or a group of files in the tree.
type Row struct {
	Name         string // also identifies the row while the rows around it change
	Files, Bytes int64
	Note         string // a remark beside the numbers
	// Open, if not nil, returns the rows inside this one, as far as they are known.
	// It is called for every frame while the row is open, and must not block.
	Open func() []Row
}
