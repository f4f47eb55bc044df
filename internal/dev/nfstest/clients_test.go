//go:build nfsguest

package nfstest_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// together runs a script on each client at once, with $N set to the client's number.
func together(script string, clients ...*testenv.Env) []testenv.Result {
	results := make([]testenv.Result, len(clients))
	var group sync.WaitGroup
	for i, e := range clients {
		group.Go(func() { results[i] = sh(e, fmt.Sprint("N=", i, "\n", script)) })
	}
	group.Wait()
	return results
}

// annOnB is ann at the other client, with a home of its own there.
func (s *share) annOnB(t *testing.T, keys string) *testenv.Env {
	e := s.client(t, s.a, s.mount("b"), keys)
	e.Setenv("HOME", s.a.Home+"/b")
	s.a.Sh("mkdir ~/b").Want(t, 0)
	return e
}

func TestWhatOneClientDoesAnotherUndoesOrPurges(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		other, before := s.annOnB(t, none), testenv.Snapshot(t, s.server.Cwd)
		sh(other, "ls -lR").Want(t, 0)
		wantSilent(t, sh(s.a, "mv tmp/v1 pub; mv tmp/f rig.ma; rm -r pub"))
		sh(other, "rmguard undo; rmguard undo; rmguard undo").Want(t, 0)
		testenv.WantTree(t, s.server.Cwd, before)

		wantSilent(t, sh(s.a, "rm -r tmp rig.ma"))
		sh(other, "rmguard trash purge --all ./tmp/v1; rmguard undo").Want(t, 0, "Purged part of 1 operation: 2 files", "Restored 2 files")
		wantSilent(t, sh(s.a, "rm -r tmp"))
		// Both mounts are in reach from here, and show one trash.
		sh(s.a.In(other.Cwd), "rmguard trash purge --all").Want(t, 0, "Purged 1 operation: 1 file")
		s.server.Sh("ls ../.rmguard | grep -vx -e log -e CACHEDIR.TAG").Want(t, 1)
	})
}

func TestUndoOnAClientThatRemembersTheOldNames(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		other, before := s.annOnB(t, none), testenv.Snapshot(t, s.server.Cwd)
		wantSilent(t, sh(s.a, "rm rig.ma; rmguard undo >/dev/null"))
		for _, command := range []string{"rm tmp/v1/a.exr", "rm -r tmp/v1/deep", "mv tmp/v1/a.exr tmp/v1/deep/b.exr"} {
			sh(other, "ls -lR; test ! -e tmp/v1/deep/b.exr").Want(t, 0)
			wantSilent(t, sh(s.a, command))
			other.Run("rmguard", "undo").Want(t, 0, command)
			testenv.WantTree(t, s.server.Cwd, before)
		}
	})
}

func TestUndoOverwritesNothingThatAnotherClientHasMade(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		wantSilent(t, sh(s.a, "rm tmp/f; ! ls tmp/f 2>/dev/null"))
		sh(s.b, "echo theirs > tmp/f").Want(t, 0)
		s.a.Run("rmguard", "undo").Want(t, 1, "something else has this name")
		s.server.Sh("cat tmp/f").Want(t, 0, "theirs")
	})
}

func TestAFileThatAnotherClientHasJustSaved(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		for _, command := range []string{"rm rig.ma", "mv rig.ma pub", "mv tmp/f rig.ma"} {
			sh(s.a, "cat rig.ma").Want(t, 0)
			sh(s.b, "echo '"+command+"' > saving; /bin/mv saving rig.ma").Want(t, 0)
			wantSilent(t, sh(s.a, command))
			sh(s.a, "rmguard undo; cat rig.ma").Want(t, 0, command+"\n")
		}
	})
}

func TestTwoClientsPublishUnderOneName(t *testing.T) {
	for name, script := range map[string]string{"and remove it": "mv -f t$N latest; rm -f latest", "and leave it": "mv -f t$N latest"} {
		t.Run(name, func(t *testing.T) {
			onEachVersion(t, none, func(t *testing.T, s *share) {
				for _, r := range together("for i in 1 2 3 4 5 6 7 8; do echo version $N.$i > t$N; "+script+"; done", s.a, s.b) {
					wantSilent(t, r)
				}
				s.server.Sh("grep -rh ^version .. | sort -u | wc -l; ! find .. -name '*turn*' | grep .").Want(t, 0, "16\n")
			})
		})
	}
}

func TestAnOpenFileLeavesNothingBehind(t *testing.T) {
	onEachVersion(t, none+", scratch: tmp", func(t *testing.T, s *share) {
		wantSilent(t, sh(s.a, `exec 3<rig.ma 4<tmp/f
clean() { ! find .. -name '.nfs*' | grep .; }
mv rig.ma pub; clean; mv tmp/f pub; clean; rmguard undo >/dev/null; clean
rm rig.ma; clean; rmguard undo >/dev/null; clean
echo 1 > one; mv rig.ma one; clean; rmguard undo >/dev/null; clean`))
	})
}

func TestABudgetHoldsOverTwoClients(t *testing.T) {
	const keys = "routine: {files: 20, per: 1h}"
	onEachVersion(t, keys, func(t *testing.T, s *share) {
		sh(s.a, "cd pub; touch keep $(seq -f 0.%g 15) $(seq -f 1.%g 15)").Want(t, 0)
		// A budget belongs to a rule, so both clients need the same one.
		other := s.annOnB(t, keys)
		other.Setenv("RMGUARD_POLICY", s.a.Base+"/v"+s.version+"a.yaml")
		results := together("cd pub; for i in $(seq 15); do rm $N.$i & done; wait", s.a, other)
		messages := results[0].Stderr + results[1].Stderr
		if left := s.server.Sh("ls pub | wc -l").Stdout; left != "11\n" || strings.Count(messages, "would be overspent") != 10 {
			t.Errorf("left %s%s", left, messages)
		}
	})
}

func TestASquashedRootActsAsEachOwner(t *testing.T) {
	for _, layout := range []string{"true", "chmod 2770 .", "chown root .; chmod 2770 . ..", "chown root .; chmod 2750 .; chmod 2770 pub tmp"} {
		t.Run(layout, func(t *testing.T) {
			onEachVersion(t, none, func(t *testing.T, s *share) {
				s.server.Sh("echo x > pub/x; "+layout).Want(t, 0)
				root := s.root.In("/")
				wantSilent(t, sh(s.a, "rm -r tmp/v1"))
				wantSilent(t, sh(s.b, "rm pub/x; rm tmp/f"))
				list := ids(t, root)
				if len(list) != 3 {
					t.Fatalf("root sees %q", list)
				}
				root.Run("rmguard", "log").Want(t, 0, "rm pub/x")
				atTop := s.server.Sh("test -d .rmguard || test -d ../.rmguard").Code == 0 // doctor walks no tree
				if report := root.Run("rmguard", "doctor", "--skip", "shell,sudo").Stdout; atTop && strings.Contains(report, "holds nothing") {
					t.Errorf("doctor says:\n%s", report)
				}
				root.Run("rmguard", "undo", list[2]).Want(t, 0, "Restored 1 file")
				sh(root, "rmguard trash purge --all $TOP/show/ts2/tmp/v1/deep").Want(t, 0, "part of 1 operation: 1 file")
				root.Run("rmguard", "trash", "purge", "--all").Want(t, 0, "Purged 2 operations: 2 files")
				wantSilent(t, s.server.Sh("find .. -name record.jsonl -o -name a.exr"))
				sh(s.a, "rmguard log tmp/v1").Want(t, 0, "purged")
			})
		})
	}
}

func TestASquashedRootPurgesATreeWithColleaguesTrashInIt(t *testing.T) {
	onEachVersion(t, none+", trash: .", func(t *testing.T, s *share) {
		wantSilent(t, sh(s.b, "rm -r tmp"))
		wantSilent(t, sh(s.a, "cd ..; rm -r ts2"))
		s.root.In("/").Run("rmguard", "trash", "purge", "--all").Want(t, 0, "Purged 1 operation")
		wantSilent(t, s.server.In("/srv/export/"+s.name).Sh("find . -name record.jsonl -o -name a.exr"))
	})
}

func TestARootThatCannotActAsAnyoneSaysSo(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		wantSilent(t, sh(s.a, "rm rig.ma"))
		s.server.Sh("chmod 2770 .").Want(t, 0)
		reexport(t, s, "rw,all_squash")
		s.root.In("/").Run("rmguard", "trash", "purge", "--all").Want(t, 1, "Permission denied")
	})
}

func TestASquashedRootNamesAFolderThatOnlyTrueRootCanList(t *testing.T) {
	for _, layout := range []string{"chown 0:0 ..; chmod 711 ..", "chown 0:0 ..; chmod 700 ..", "chown 0:0 .; chmod 700 ."} {
		t.Run(layout, func(t *testing.T) {
			onEachVersion(t, none, func(t *testing.T, s *share) {
				wantSilent(t, sh(s.b, "rm rig.ma"))
				s.server.Sh(layout).Want(t, 0)
				s.root.In("/").Run("rmguard", "trash", "purge", "--all").Want(t, 1, "Permission denied")
			})
		})
	}
}

// reexport changes the export's options until the test ends.
func reexport(t *testing.T, s *share, options string) {
	s.server.Sh("exportfs -i -o "+options+",no_subtree_check,fsid=1 127.0.0.1:/srv/export; exportfs -f").Want(t, 0)
	t.Cleanup(func() { s.server.Sh("exportfs -u 127.0.0.1:/srv/export; exportfs -r; exportfs -f").Want(t, 0) })
}

func TestFilesCanBeFetchedFromAReadOnlyShare(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		wantSilent(t, sh(s.a, "rm -r tmp rig.ma"))
		id := ids(t, s.a)[0]
		reexport(t, s, "ro")
		s.a.Run("rmguard", "undo").Want(t, 2, "read-only", "rmguard trash restore --to DIR "+id)
		sh(s.a, "rmguard trash restore --to ~/saved "+id+"; cat ~/saved/rig.ma ~/saved/tmp/v1/a.exr").Want(t, 0, "Restored 4 files", "rig\nframe")
	})
}

func TestAClosedFileDoesNotKeepTheOthersOnAReadOnlyShare(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		sh(s.b, "echo his > tmp/key; chmod 600 tmp/key").Want(t, 0)
		wantSilent(t, sh(s.a, "rm -rf tmp"))
		reexport(t, s, "ro")
		sh(s.a, "rmguard trash restore --to ~/saved "+ids(t, s.a)[0]).Want(t, 1, "closed to you", "key")
		sh(s.a, "cat ~/saved/tmp/v1/a.exr; test ! -e ~/saved/tmp/key").Want(t, 0, "frame")
	})
}

func TestAFolderWithAnACLComesBackNoMoreOpen(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		s.server.Sh("mkdir -p p/q; echo k > p/q/key; chown -R ann p; chmod 700 p; setfacl -m u:farm:rwx p").Want(t, 0)
		wantSilent(t, sh(s.a, "rm p/q/key; rm -r p"))
		s.a.Run("rmguard", "undo", ids(t, s.a)[0]).Want(t, 0)
		sh(s.b, "cat p/q/key").Want(t, 1, "Permission denied")
		s.server.Sh("getfacl p").Want(t, 0, "user:farm:rwx")
	})
}

func TestHarmlessWorkWithoutCreationTimes(t *testing.T) {
	onEachVersion(t, "allow: [renames, temporary]", func(t *testing.T, s *share) {
		time.Sleep(100 * time.Millisecond)
		wantSilent(t, sh(s.a, "echo x > t; mkdir d; touch d/f; mv t u; rm -r u d; mv tmp/v1 pub"))
		for _, script := range []string{"mv rig.ma t; rm t", "echo more >> t; rm t"} {
			sh(s.a, script).Want(t, 1, "needs a confirmation")
		}
		sh(s.b, "mv pub p").Want(t, 1, "needs a confirmation")
	})
}

func TestAStoreBesideAPrivateShow(t *testing.T) {
	const eve = 1004
	for _, layout := range []string{"chmod 2770 .", "chown root:root .; chmod 700 .; setfacl -m g:artists:rwx ."} {
		t.Run(layout, func(t *testing.T) {
			onEachVersion(t, none, func(t *testing.T, s *share) {
				s.server.Sh(layout+"; mkdir -m 1777 ../.rmguard ../.rmguard/log").Want(t, 0)
				outsider := s.client(t, s.root.AsUser(eve), s.mount("b"), none).In("/")
				wantSilent(t, sh(s.a, "rm -r tmp"))
				sh(s.b, "rmguard log tmp/f; tar cf /dev/null .").Want(t, 0, "rm -r tmp")
				wantSilent(t, outsider.Sh("rmguard log --json; grep -r ts2 $TOP/show/.rmguard 2>/dev/null || true"))
			})
		})
	}
}

func TestASquashedRootMovesAStoreOutAndUndoFollowsARenamedShow(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		s.server.Sh("chmod 755 ..; chmod 2770 .").Want(t, 0)
		wantSilent(t, sh(s.b, "rm rig.ma"))
		s.root.In("/").Run("rmguard", "trash", "setup").Want(t, 0, "moved")
		wantSilent(t, s.server.Sh("find . -name '.rmguard*'"))
		sh(s.b, "rmguard undo").Want(t, 0, "Restored 1 file")
		wantSilent(t, sh(s.a, "rm tmp/v1/a.exr; cd ..; /bin/mv ts2 ts3"))
		sh(s.a.In("/"), "rmguard undo; cat $TOP/show/ts3/tmp/v1/a.exr").Want(t, 0, "frame")
	})
}
