//go:build nfsguest

package nfstest_test

import (
	"fmt"
	"testing"
	"time"
)

// Each folder on the way from the tree's top costs one call, since another client may have moved it.
func TestAGuardedRmMakesFewCalls(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		for dir, most := range map[string]int{".": 14, "pub": 14, "tmp/v1/deep": 15} {
			sh(s.a, "cd "+dir+"; touch 0 1 2 3 4").Want(t, 0)
			var fewest callCounts
			for i := range 5 {
				before := countCalls(t)
				wantSilent(t, s.a.Run("rm", fmt.Sprint(dir, "/", i)))
				if made := countCalls(t).since(before); i == 0 || made.total() < fewest.total() {
					fewest = made
				}
			}
			if t.Logf("rm in %s: %d calls: %v", dir, fewest.total(), fewest); fewest.total() > most {
				t.Errorf("want at most %d", most)
			}
		}
	})
}

func TestAPurgeMakesFewCalls(t *testing.T) {
	const files, most = 1000, 1.3
	for name, removal := range map[string]string{"a folder": "rm -r big", "a flat one": "mkdir flat; (cd flat; touch $(seq 1000)); rm -r flat", "many operands": "rm big/*/*"} {
		t.Run(name, func(t *testing.T) {
			const keys = none + ", keep: 1s"
			onEachVersion(t, keys, func(t *testing.T, s *share) {
				s.server.Sh("for d in $(seq 10); do mkdir -p big/$d; (cd big/$d; touch $(seq 100)); done; chown -R ann big").Want(t, 0)
				wantSilent(t, s.a.Sh(removal))
				onAnotherHost := s.client(t, s.a, s.mount("b"), keys)
				time.Sleep(time.Second)
				onAnotherHost.Setenv("XDG_STATE_HOME", s.a.Base+"/elsewhere")
				before := countCalls(t)
				onAnotherHost.Run("rmguard", "trash", "purge").Want(t, 0, "1,000 files")
				made := countCalls(t).since(before)
				each := float64(made.total()) / files
				if t.Logf("%.2f calls for each file: %v", each, made); each > most {
					t.Errorf("want at most %v", most)
				}
			})
		})
	}
}
