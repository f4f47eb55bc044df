package budget

import (
	"maps"
	"time"

	"github.com/rmguard/rmguard/internal/text"
)

const (
	// slotsPerWindow bounds a ledger's size however many commands run. The price
	// is that a removal is counted for up to a hundredth longer than its window.
	slotsPerWindow = 100
	// skew is how far ahead another host's clock may be and its entries still
	// count. A clock set years ahead must not close a budget for years.
	skew = time.Hour
)

// slot is what one ledger's users removed under one rule in a short stretch of time.
type slot struct {
	Rule text.Name `json:"rule"`
	// Window is the budget's, and Until is when the slot leaves it, in milliseconds.
	Window int64 `json:"window_ms"`
	Until  int64 `json:"until_ms"`
	// Origin is the ledger whose lock guards this slot. Its amounts only grow,
	// so the largest that any copy holds is the true one.
	Origin string `json:"origin"`
}

type amount struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

func (a amount) plus(b amount) amount { return amount{add(a.Files, b.Files), add(a.Bytes, b.Bytes)} }

// usage is the content of a ledger.
type usage map[slot]amount

func (t usage) raise(s slot, a amount) {
	t[s] = amount{max(t[s].Files, a.Files), max(t[s].Bytes, a.Bytes)}
}

func (t usage) merge(other usage) {
	for s, a := range other {
		t.raise(s, a)
	}
}

// used sums what still counts against the claim's budget.
func (t usage) used(c Claim, now time.Time) amount {
	current := slotFor(c, "", now)
	var sum amount
	for s, a := range t {
		if s.Rule == current.Rule && s.Window == current.Window &&
			s.Until > now.UnixMilli() && s.Until <= current.Until+skew.Milliseconds() {
			sum = sum.plus(a)
		}
	}
	return sum
}

// with returns a copy that includes the claims.
func (t usage) with(origin string, claims []Claim, now time.Time) usage {
	updated := maps.Clone(t)
	for _, c := range claims {
		if c.Limit.Per > 0 {
			s := slotFor(c, origin, now)
			// Two limits on one key and window count the same removal once.
			updated.raise(s, t[s].plus(amount{c.Files, c.Bytes}))
		}
	}
	return updated
}

// prune drops old slots, a window late for the sake of hosts whose clock is behind.
func (t usage) prune(now time.Time) {
	maps.DeleteFunc(t, func(s slot, _ amount) bool { return s.Until < now.UnixMilli()-s.Window })
}

func slotFor(c Claim, origin string, now time.Time) slot {
	window := c.Limit.Per.Milliseconds()
	step := max(window/slotsPerWindow, 1)
	return slot{text.Name(c.Key), window, (now.UnixMilli()/step+1)*step + window, origin}
}
