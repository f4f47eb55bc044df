// Package budget counts what an account removes without being asked, over a
// sliding window and across all its processes and hosts.
//
// The count is kept in the account's state folder and in the store of each tree
// concerned, so that neither another HOME nor another tree starts it afresh.
// The copies merge without counting anything twice. What cannot be counted is
// not allowed.
package budget

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Claim asks to remove an amount under one rule's budget.
type Claim struct {
	// Key names the rule, the same in every run. Claims with one key and limit add up.
	Key          string
	Limit        policy.Budget
	Files, Bytes int64
}

// SpentError says that a claim does not fit in what is left of its budget.
type SpentError struct {
	Claim Claim
	// Files and Bytes were already used in this window.
	Files, Bytes int64
}

func (e *SpentError) Error() string {
	c := e.Claim
	amount, limit, used, asked := text.Size, c.Limit.Bytes, e.Bytes, c.Bytes
	if exceeds(e.Files, c.Files, c.Limit.Files) {
		amount = func(n int64) string { return text.Plural(n, "file") }
		limit, used, asked = c.Limit.Files, e.Files, c.Files
	}
	budget := "the budget of " + amount(limit)
	if c.Limit.Per > 0 {
		budget += " per " + text.Duration(c.Limit.Per)
	}
	if asked > limit {
		return "this alone is more than " + budget // counting may have stopped there
	}
	return fmt.Sprintf("%s would be overspent: %s used, and this adds %s", budget, amount(used), amount(asked))
}

// Spend records all the claims, or none. It returns a *SpentError if one does
// not fit, and another error if they could not be recorded. It makes a store
// that is missing.
func Spend(caller *account.Caller, stores []string, claims []Claim, now time.Time) error {
	claims = combine(claims)
	if len(claims) == 0 {
		return nil
	}
	ledgers, err := lockAll(caller, stores)
	if err != nil {
		return fmt.Errorf("cannot count this against the budget: %w", err)
	}
	defer closeAll(ledgers)

	known := usage{}
	for _, l := range ledgers {
		known.merge(l.usage)
	}
	for _, c := range claims {
		used := known.used(c, now)
		if exceeds(used.Files, c.Files, c.Limit.Files) || exceeds(used.Bytes, c.Bytes, c.Limit.Bytes) {
			return &SpentError{c, used.Files, used.Bytes}
		}
	}
	if err := record(ledgers, known, claims, now); err != nil {
		return fmt.Errorf("cannot count this against the budget: %w", err)
	}
	return nil
}

// record adds the claims under the name of the first ledger that takes them,
// and copies the result to the others.
func record(ledgers []*ledger, known usage, claims []Claim, now time.Time) error {
	known.prune(now)
	var failure error
	for i, first := range ledgers {
		updated := known.with(first.ID, claims, now)
		if err := first.save(updated); err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		for _, other := range ledgers[i+1:] {
			_ = other.save(updated) // a full share must not stop the clearing up
		}
		return nil
	}
	return cmp.Or(failure, errors.New("there is nowhere to keep the count"))
}

// combine adds up the claims on one budget, and drops those that need no counting.
func combine(claims []Claim) []Claim {
	var combined []Claim
	for _, c := range claims {
		if c.Limit.Files < 0 && c.Limit.Bytes < 0 {
			continue
		}
		i := slices.IndexFunc(combined, func(o Claim) bool { return o.Key == c.Key && o.Limit == c.Limit })
		if i < 0 {
			i, combined = len(combined), append(combined, Claim{Key: c.Key, Limit: c.Limit})
		}
		combined[i].Files, combined[i].Bytes = add(combined[i].Files, c.Files), add(combined[i].Bytes, c.Bytes)
	}
	return combined
}

func exceeds(used, asked, limit int64) bool { return limit >= 0 && add(used, asked) > limit }

// add saturates, since the sizes of a few sparse files can pass any integer.
func add(a, b int64) int64 { return a + min(max(b, 0), math.MaxInt64-a) }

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

func (u usage) raise(s slot, a amount) {
	u[s] = amount{max(u[s].Files, a.Files), max(u[s].Bytes, a.Bytes)}
}

func (u usage) merge(other usage) {
	for s, a := range other {
		u.raise(s, a)
	}
}

// used sums what still counts against the claim's budget.
func (u usage) used(c Claim, now time.Time) amount {
	current := slotFor(c, "", now)
	var sum amount
	for s, a := range u {
		sameBudget := s.Rule == current.Rule && s.Window == current.Window
		inWindow := s.Until > now.UnixMilli() && s.Until <= current.Until+skew.Milliseconds()
		if sameBudget && inWindow {
			sum = sum.plus(a)
		}
	}
	return sum
}

// with returns a copy that includes the claims.
func (u usage) with(origin string, claims []Claim, now time.Time) usage {
	updated := maps.Clone(u)
	for _, c := range claims {
		if c.Limit.Per > 0 {
			s := slotFor(c, origin, now)
			// Two limits on one key and window count the same removal once.
			updated.raise(s, u[s].plus(amount{c.Files, c.Bytes}))
		}
	}
	return updated
}

// prune drops old slots, a window late for the sake of hosts whose clock is behind.
func (u usage) prune(now time.Time) {
	maps.DeleteFunc(u, func(s slot, _ amount) bool { return s.Until < now.UnixMilli()-s.Window })
}

func slotFor(c Claim, origin string, now time.Time) slot {
	window := c.Limit.Per.Milliseconds()
	step := max(window/slotsPerWindow, 1)
	return slot{text.Name(c.Key), window, (now.UnixMilli()/step+1)*step + window, origin}
}
