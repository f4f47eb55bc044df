package preview

import "testing"

func TestPercentRoundsToNeitherNothingNorAll(t *testing.T) {
	for part, want := range map[int64]string{0: "0%", 1: "under 1%", 10: "1%", 666: "67%", 999: "99%", 1000: "100%"} {
		if got := percent(part, 1000); got != want {
			t.Errorf("%d of 1000 is %q, want %q", part, got, want)
		}
	}
}
