package doctor

import (
	"fmt"
	"io"

	"github.com/rmguard/rmguard/internal/text"
)

// Print writes the report for a person: a line for each check, and then the answer.
func (r Report) Print(w io.Writer) {
	counts := map[Status]int64{}
	for i, c := range r.Checks {
		counts[c.Status]++
		label := string(c.Status)
		if c.Status == Fail {
			label = "FAIL"
		}
		fmt.Fprintf(w, "%-8s%-8s%s\n", label, c.Topic, c.Message)
		// Neighbours with one fix, such as rm and mv, share its line.
		if c.Fix != "" && (i+1 == len(r.Checks) || r.Checks[i+1].Fix != c.Fix) {
			fmt.Fprintf(w, "%16sfix: %s\n", "", c.Fix)
		}
	}
	switch warnings := text.Plural(counts[Warn], "warning"); {
	case !r.OK:
		fmt.Fprintf(w, "\n%s, %s.\n", text.Plural(counts[Fail], "failure"), warnings)
	case counts[Warn] > 0:
		fmt.Fprintf(w, "\nNo failures, %s.\n", warnings)
	default:
		fmt.Fprintln(w, "\nAll is well.")
	}
}
