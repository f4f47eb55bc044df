package reconcile

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// generate writes what is left of a show after an accident: a tenth of the live
// tree, an old copy, a corrupt restore and a recent partial copy. It returns them,
// and the hash of each file that the evidence settles. One file in 50 is a true conflict.
func generate(t testing.TB, dir string, files, size int) (trees []string, want map[string][32]byte) {
	trees = []string{dir + "/live", dir + "/recent", dir + "/old", dir + "/restore"}
	want = map[string][32]byte{}
	random := rand.NewChaCha8([32]byte{})
	for i := range files {
		right, other := make([]byte, size), make([]byte, size)
		_, _ = random.Read(right)
		_, _ = random.Read(other)
		copies := [][]byte{nil, nil, right, right}
		if i%10 == 0 {
			copies[0] = right
		}
		if i%3 == 0 {
			copies[1] = right
		}
		rel := fmt.Sprintf("d%d/f%d", i/100, i)
		want[rel] = sha256.Sum256(right)
		switch i % 50 {
		case 1:
			copies[3] = right[:size/2]
		case 2:
			copies[3] = []byte{}
		case 3:
			copies[1], copies[2], copies[3] = right, make([]byte, size), make([]byte, size)
		case 4:
			copies[1], copies[3] = right, other
		case 5:
			copies[1], copies[2], copies[3] = right, nil, nil
		case 6:
			copies[1], copies[2], copies[3] = right, other, nil
			delete(want, rel)
		}
		for tree, content := range copies {
			if path := trees[tree] + "/" + rel; content != nil {
				testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
				testenv.Must(t, os.WriteFile(path, content, 0o644))
			}
		}
	}
	return trees, want
}

func wantContents(t *testing.T, dir string, want map[string][32]byte) {
	found := 0
	testenv.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(rel string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(dir + "/" + rel)
		if found++; sha256.Sum256(data) != want[rel] {
			t.Errorf("%s is wrong", rel)
		}
		return err
	}))
	if found != len(want) {
		t.Errorf("got %d files, want %d", found, len(want))
	}
}

// BenchmarkReconcile reports the command's time as a ratio to that of sha256sum over the same files.
func BenchmarkReconcile(b *testing.B) {
	testenv.Need(b, "sha256sum")
	for _, c := range []struct{ files, size int }{{100_000, 1 << 10}, {200, 1 << 20}} {
		b.Run(fmt.Sprintf("files=%d/size=%d", c.files, c.size), func(b *testing.B) {
			e := testenv.New(b)
			trees, _ := generate(b, e.Dir, c.files, c.size)
			var ratios []float64
			for b.Loop() {
				start := time.Now()
				e.Sh("find . -type f -print0 | xargs -0 sha256sum > /dev/null").Want(b, 0)
				baseline := time.Since(start)
				run(e, trees...).Want(b, 1)
				ratios = append(ratios, float64(time.Since(start)-baseline)/float64(baseline))
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "x-sha256sum")
		})
	}
}
