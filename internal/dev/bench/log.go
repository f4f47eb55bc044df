package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/text"
)

// A logHistory is a tree and a HOME whose logs hold so many removals, spread evenly up to the time at which it was made.
type logHistory struct {
	events int
	over   time.Duration
}

const twoYears = 2 * 365 * 24 * time.Hour

func (w *workspace) logRows() []row {
	few, loop, years := logHistory{20, time.Minute}, logHistory{20_000, 3 * time.Minute}, logHistory{20_000, twoYears}
	long := logHistory{200_000, twoYears}
	return []row{
		{"`log --since` after 20,000 events in three minutes, to after 20", "5", 41, w.logSince(loop), w.logSince(few)},
		{"`log --since` after 20,000 events in two years, to after 20", "5", 41, w.logSince(years), w.logSince(few)},
		{"Bare `undo` with an empty trash after 20,000 logged events, to after 20", "2", 41, w.undoNothing(loop), w.undoNothing(few)},
		{"`log PATH` over 200,000 events, to `grep` of their files", "1 s", 11, w.logPath(long), w.grepLog(long)},
	}
}

// logMemory prints the most memory that a reading of a long log holds. The files take 2.4 GB.
func (w *workspace) logMemory() {
	h := logHistory{2_000_000, twoYears}
	for _, args := range [][]string{{"log"}, {"log", h.file(7)}, {"log", "show"}} {
		cmd := w.inHistory(h, args...)
		elapsed := w.timeRun(0, cmd)
		fmt.Printf("\nPeak memory for `%s` over 2,000,000 events: %d MB, in %.1f s (target: 100 MB)\n", strings.Join(args, " "), peakMemory(cmd)/1e6, elapsed.Seconds())
	}
}

func (w *workspace) logSince(h logHistory) side {
	return func() time.Duration {
		cmd := w.inHistory(h, "log", "--since")
		cmd.Args = append(cmd.Args, time.Now().Format(time.RFC3339Nano))
		return w.timeRun(0, cmd)
	}
}

func (w *workspace) undoNothing(h logHistory) side {
	return func() time.Duration { return w.timeRun(1, w.inHistory(h, "undo")) }
}

func (w *workspace) logPath(h logHistory) side {
	return func() time.Duration {
		var out strings.Builder
		cmd := w.inHistory(h, "log", "--json", h.file(h.events/2))
		cmd.Stdout = &out
		elapsed := w.timeRun(0, cmd)
		if found := strings.Count(out.String(), "\n"); found != 1 {
			must(fmt.Errorf("log PATH found %d events, want 1", found))
		}
		return elapsed
	}
}

func (w *workspace) grepLog(h logHistory) side {
	return func() time.Duration { return w.timeRun(1, w.command(10, "grep", "-rF", "no such name", w.history(h))) }
}

// inHistory returns an rmguard command that sees only this history.
func (w *workspace) inHistory(h logHistory, args ...string) *exec.Cmd {
	cmd := w.command(10, w.bin+"/rmguard", args...)
	cmd.Dir = w.history(h)
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir+"/home", "RMGUARD_POLICY="+cmd.Dir+"/policy.yaml")
	return cmd
}

// file is what the history's i-th command removed.
func (logHistory) file(i int) string {
	return fmt.Sprintf("show/ts2/shot%d/beauty.%d.exr", i/100, 1001+i%100)
}

// history returns the folder of a history, which is made once. One real removal is the model for all its events.
func (w *workspace) history(h logHistory) string {
	dir := w.path(fmt.Sprintf("log-%d-%d", h.events, h.over/time.Minute))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	must(os.MkdirAll(dir+"/show/ts2", 0o755))
	must(os.Mkdir(dir+"/home", 0o755))
	must(os.WriteFile(dir+"/show/ts2/model", nil, 0o644))
	must(os.WriteFile(dir+"/policy.yaml", fmt.Appendf(nil, "version: 1\nprotect:\n  - {path: %s/show/*, require: none}\n", dir), 0o644))
	w.timeRun(0, w.inHistory(h, "rm", "show/ts2/model"))
	must(os.RemoveAll(fmt.Sprint(dir, "/show/.rmguard/trash.", os.Getuid())))
	now := time.Now().UTC()
	for _, logs := range []string{"/show/.rmguard/log", "/home/.local/state/rmguard/log"} {
		models, err := filepath.Glob(dir + logs + "/*")
		must(err)
		h.replace(models[0], dir, now)
	}
	return dir
}

// replace writes the history's events in place of a log file that holds their model.
func (h logHistory) replace(model, dir string, now time.Time) {
	const monthLayout = "2006-01"
	data, err := os.ReadFile(model)
	must(err)
	info, err := os.Stat(model)
	must(err)
	must(os.Remove(model))
	var e audit.Event
	must(json.Unmarshal(data, &e))
	timeOf := func(i int) time.Time { return now.Add(-h.over / time.Duration(h.events) * time.Duration(h.events-i)) }
	for i := 0; i < h.events; {
		month := timeOf(i).Format(monthLayout)
		f, err := os.OpenFile(filepath.Join(filepath.Dir(model), month+info.Name()[len(month):]), os.O_WRONLY|os.O_CREATE, info.Mode())
		must(err)
		out := bufio.NewWriter(f)
		for ; i < h.events && timeOf(i).Format(monthLayout) == month; i++ {
			e.Time = timeOf(i)
			e.ID = fmt.Sprintf("%s-%06x", e.Time.Format("060102-150405"), i)
			e.Argv[len(e.Argv)-1], e.Targets[0].Path = text.Name(h.file(i)), text.Name(dir+"/"+h.file(i))
			must(out.WriteByte('\n'))
			must(json.NewEncoder(out).Encode(e))
		}
		must(out.Flush())
		must(f.Close())
	}
}
