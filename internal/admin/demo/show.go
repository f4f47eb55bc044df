package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

const (
	showDir     = "show/ts2"
	snapshotDir = "backup/last-night"

	kB, mB = 1_000, 1_000_000
	day    = 24 * time.Hour
)

// A file is one of the show's. Its size is a hole, which takes no room on the disk.
type file struct {
	path string
	size int64
	age  time.Duration
}

// catalogue lists the show: what last night's backup holds, and the work done since.
func catalogue() (older, today []file) {
	random := rand.New(rand.NewPCG(19, 99))
	// add makes the files first to last of a pattern that holds one number.
	add := func(list *[]file, pattern string, first, last int, size int64) {
		age := 2*day + time.Duration(random.IntN(200))*day
		if list == &today {
			age = time.Hour
		}
		for n := first; n <= last; n++ {
			*list = append(*list, file{fmt.Sprintf(pattern, n), size*9/10 + random.Int64N(size/5), age})
		}
	}
	for name := range strings.FieldsSeq("cowboy cowgirl dinosaur horse piggybank spaceman") {
		dir := "chars/" + name + "/"
		add(&older, dir+"model/"+name+"_v%03d.usd", 1, 4+random.IntN(8), 38*mB)
		add(&older, dir+"rig/"+name+"_rig_v%03d.ma", 1, 3+random.IntN(6), 21*mB)
		add(&older, dir+"textures/color.%d.tex", 1001, 1012, 26*mB)
	}
	for name := range strings.FieldsSeq("airport bedroom penthouse toy_shop") {
		add(&older, "sets/"+name+"/"+name+"_v%03d.usd", 1, 3+random.IntN(4), 44*mB)
		add(&older, "sets/"+name+"/textures/walls.%d.tex", 1001, 1008, 12*mB)
	}
	for i, frames := range []int{240, 96, 144, 72} {
		dir := fmt.Sprintf("shots/sh%03d/", 10*(i+1))
		add(&older, dir+"anim/anim_v%03d.ma", 1, 3+random.IntN(6), 9*mB)
		add(&older, dir+"render/beauty.%d.exr", 1001, 1000+frames, 5*mB)
		add(&today, dir+"playblast/blast_v%03d.mov", 1, 2, 14*mB)
	}
	add(&older, "audio/dialogue_reel%d.wav", 1, 5, 62*mB)
	add(&older, "edit/cut_v%03d.otio", 1, 14, 800*kB)
	add(&today, "shots/sh050/render/beauty.%d.exr", 1001, 1120, 5*mB)
	add(&today, "chars/cowgirl/rig/cowgirl_rig_v%03d.ma", 12, 13, 21*mB)
	add(&today, "tmp/cloth_test.%04d.bgeo", 1, 24, 3*mB)
	return older, today
}

// build makes the show, backs it up, proves the backup, and then does a day's work.
func (s sandbox) build(ctx context.Context) error {
	older, today := catalogue()
	sizeDivisor, now := s.sizeDivisor(), time.Now()
	create := func(dir string, files []file) error {
		for _, f := range files {
			path := filepath.Join(s.path(dir), f.path)
			if err := cmp.Or(ctx.Err(), makeSparse(path, f.size/sizeDivisor), os.Chtimes(path, now, now.Add(-f.age))); err != nil {
				return err
			}
		}
		return nil
	}
	if err := cmp.Or(
		os.WriteFile(s.path("policy.yaml"), []byte(policyText), 0o600),
		create("archive", []file{{"ts1/master.mov", 900 * mB, 1400 * day}}),
		create(showDir, older),
		create(snapshotDir+"/ts2", older),
		os.Chtimes(s.path(snapshotDir), now, time.Now()),
		os.Symlink(showDir+"/shots/sh050", s.path("latest")),
	); err != nil {
		return err
	}
	return errors.Join(s.drill(ctx), create(showDir, today))
}

// drill runs as a process of its own, which keeps its log and state in the demo's HOME.
func (s sandbox) drill(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "backup", "verify", "--sample", "5", "nightly")
	cmd.Dir, cmd.Env = s.path(showDir), s.environ()
	_ = cmd.Run() // the preview's Backups line tells how it went
	return nil
}

// sizeDivisor returns what to divide sizes by, which is 1 unless this file system would really store the holes.
func (s sandbox) sizeDivisor() int64 {
	probe := s.path(".probe")
	defer func() { _ = os.Remove(probe) }()
	if makeSparse(probe, mB) == nil {
		if st, err := fsys.Lstat(probe); err == nil && st.Blocks*512 < mB/2 {
			return 1
		}
	}
	return 1000
}

func makeSparse(path string, size int64) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644), os.Truncate(path, size))
}
