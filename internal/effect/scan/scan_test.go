package scan

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes files of the given sizes, and returns their folder.
func tree(t testing.TB, sizes map[string]int) string {
	dir := t.TempDir()
	for name, size := range sizes {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, make([]byte, size), 0o644))
	}
	return dir
}

func targets(t testing.TB, dir string, names ...string) (list []Target) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		st, err := fsys.Lstat(path)
		must(t, err)
		list = append(list, Target{Path: path, Name: name, Stat: st})
	}
	return list
}

func finish(list []Target, o Options) *Scan {
	s := Start(context.Background(), list, o)
	<-s.Ended()
	return s
}

func describe(rows []Row) (lines []string) {
	for _, r := range rows {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(r.Name, r.Files, r.Bytes, r.Sample)))
	}
	return lines
}

func TestWhatIsCounted(t *testing.T) {
	dir := tree(t, map[string]int{
		"show/a.ma": 100, "show/shots/sh1/b.1001.exr": 10, "show/shots/sh1/b.1002.exr": 10, "show/shots/old": 1,
		"show/.rmguard/trash/x": 5000, "show/shots/.rmguard-1000/y": 5000, "show/.rmguard-kept-1": 5000,
		"outside/z": 5000,
	})
	must(t, os.Symlink("../outside", dir+"/show/link"))
	must(t, os.Link(dir+"/show/a.ma", dir+"/show/shots/hard"))
	must(t, os.Chtimes(dir+"/show/shots/old", time.Time{}, time.Now().Add(-2*RecentWindow)))

	s := finish(targets(t, dir, "show"), Options{ListEntries: true, Covered: func(path string, _ fsys.Stat) bool {
		return path == dir+"/show/shots/sh1/b.1001.exr"
	}})
	got := s.Summary()
	want := Summary{Files: 6, Bytes: 231, Dirs: 3, Recent: 5, HardLinked: 2, Uncovered: 5, Done: true, Owners: map[uint32]int64{uint32(os.Geteuid()): 6}}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, want := describe(s.Rows()), []string{"shots 4 121 b.1001-1002.exr", "a.ma 1 100", "link 1 10"}; !slices.Equal(got, want) {
		t.Errorf("rows %q, want %q", got, want)
	}
}

func TestTargetsAndTheRest(t *testing.T) {
	dir := tree(t, map[string]int{
		"ts2/a/x": 1, "ts2/a/y": 1, "ts2/ab/z": 1, "ts2/b/c/f.1.exr": 1, "ts2/b/c/f.2.exr": 1, "ts2/b/c/f.3.exr": 1,
		"ts2/b/a/x": 1, "ts2/.rmguard/t": 1, "other/w": 9,
	})
	list := targets(t, dir, "ts2/a", "ts2/b/c/f.1.exr", "ts2/b/c/f.2.exr", "other")
	s := finish(list, Options{})
	if got, want := describe(s.Rows()), []string{"other 1 9", "ts2/a 2 2", "ts2/b/c/f.1-2.exr 2 2"}; !slices.Equal(got, want) {
		t.Errorf("rows %q, want %q", got, want)
	}
	rest, exact := CountOutside(context.Background(), dir+"/ts2", list)
	if in := s.FilesIn(dir + "/ts2"); in != 4 || rest != 3 || !exact {
		t.Errorf("%d files in the tree and %d left (exact: %v), want 4 and 3", in, rest, exact)
	}
}

func TestFramesFold(t *testing.T) {
	for names, want := range map[string]string{
		"b.1001.exr b.1003.exr b.1002.exr":  "b.1001-1003.exr",
		"b.0009.exr b.0012.exr":             "b.0009-0012.exr-2",
		"s_9.bgeo.sc s_10.bgeo.sc":          "s_9-10.bgeo.sc",
		"DSC0041.jpg DSC0042.jpg":           "DSC0041-0042.jpg",
		"c.001.mp4 c.002.mp4":               "c.001-002.mp4",
		"0001.png 0002.png":                 "0001-0002.png",
		"cache.7 cache.8":                   "cache.7-8",
		"sh010_v2.01.exr sh010_v2.02.exr":   "sh010_v2.01-02.exr",
		"a.01.exr a.01.jpg":                 "a.01.exr a.01.jpg",
		"rig_v001.ma rig_v002.ma":           "rig_v001.ma rig_v002.ma",
		"a.mp3 a.mp4 take1.wav take2.wav":   "a.mp3 a.mp4 take1.wav take2.wav",
		". .. x.99999999999999999999999.gz": ". .. x.99999999999999999999999.gz",
	} {
		var l listing
		for name := range strings.FieldsSeq(names) {
			l.addFile(name, fsys.Stat{})
		}
		var got []string
		for _, row := range l.rows() {
			got = append(got, strings.TrimSuffix(fmt.Sprint(row.Name, "-", row.Missing), "-0"))
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}

func TestAListingIsBoundedAndLosesNothing(t *testing.T) {
	var l listing
	for i := range 3 * maxRows {
		l.addFile(fmt.Sprintf("%d-a", i), fsys.Stat{Size: 2})
		l.addFile(fmt.Sprintf("f.%d.exr", i), fsys.Stat{Size: 2})
		l.addFolder(fmt.Sprint(i), "").add(1, 2)
	}
	rows := l.rows()
	slices.SortFunc(rows, compareRows)
	var total Row
	for _, row := range rows {
		total.add(row.Files, row.Bytes)
	}
	if len(rows) != 2*maxRows+1 || rows[len(rows)-1].Kind != Overflow || total.Files != 9*maxRows || total.Bytes != 18*maxRows {
		t.Errorf("%d rows holding %+v", len(rows), total)
	}
}

func TestBytesDoNotWrapAround(t *testing.T) {
	if got := addBytes(math.MaxInt64-1, math.MaxInt64); got != math.MaxInt64 {
		t.Errorf("got %d", got)
	}
}

func TestAnUnfinishedScanSaysSo(t *testing.T) {
	dir := tree(t, map[string]int{"a/x": 1, "gone/x": 1})
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	s := Start(ctx, targets(t, dir, "a"), Options{})
	if <-s.Ended(); s.Summary().Done {
		t.Error("a cancelled scan is done")
	}
	if _, exact := CountOutside(ctx, dir, nil); exact {
		t.Error("a cancelled count is exact")
	}
	list := targets(t, dir, "gone")
	must(t, os.RemoveAll(dir+"/gone"))
	if got := finish(list, Options{}).Summary().Unreadable; got != (PathCount{1, dir + "/gone"}) {
		t.Errorf("unreadable: %+v", got)
	}
}
