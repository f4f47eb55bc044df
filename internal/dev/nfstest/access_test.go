//go:build nfsguest

package nfstest_test

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

const farm, eve = 1003, 1004

// learnt returns all that a person can get from rmguard and from the store's own files.
func learnt(e *testenv.Env) string {
	return e.In("/").Sh(`set +e; exec 2>&1; rmguard trash list; rmguard trash list --json; rmguard trash find '*'; rmguard log --json
for bin in $TOP/show/.rmguard/trash.*/*; do ls -aR $bin/in $bin/in/in; cat $bin/in/* $bin/in/in/*; done; cat $TOP/show/.rmguard/log/*; true`).Stdout
}

func TestAccessFollowsTheFileFromAnyHost(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		s.server.Sh("chmod 2770 .").Want(t, 0)
		outsider := s.client(t, s.root.AsUser(eve, eve), s.mount("a"), none)
		sh(s.a, "mkdir -p props/chair; echo model > props/chair/model.ma; echo lamp > props/lamp.ma").Want(t, 0)
		wantSilent(t, sh(s.b, "mkdir -m 700 mine; touch mine/secret; rm mine/secret; rm -rf props"))

		s.a.Run("rmguard", "trash", "find", "model").Want(t, 0, "props/chair/model.ma", "bob")
		if all := learnt(s.a); strings.Contains(all, "secret") || !strings.Contains(all, "closed to you; ask bob") {
			t.Errorf("the colleague learns:\n%s", all)
		}
		s.a.Sh("rmguard restore props/chair/model.ma; cat props/chair/model.ma").Want(t, 0, "Restored 1 file", "model\n")
		all := learnt(outsider)
		for _, name := range []string{"props", "model", "secret", "mine"} {
			if strings.Contains(all, name) || !strings.Contains(all, "closed to you; ask bob") {
				t.Errorf("the outsider learns:\n%s", all)
			}
		}
		s.b.Run("rmguard", "log", "props").Want(t, 0, "ann", "restored")
		s.b.Run("rmguard", "undo", "--job").Want(t, 0, "Restored 2 files")
		s.server.Sh("cat props/lamp.ma props/chair/model.ma mine/secret; ! find .. -name 'trash.*' | grep .").Want(t, 0)
	})
}

func TestAnACLLetsPeopleIntoTheTrashAndKeepsThemOut(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		s.server.Sh("touch pub/open tmp/closed; chmod 700 pub; setfacl -m u:bob:rwx pub; setfacl -m u:farm:- tmp").Want(t, 0)
		wantSilent(t, s.a.Sh("rm pub/open; rm tmp/closed"))
		if all := learnt(s.client(t, s.root.AsUser(farm, farm, artists), s.mount("b"), none)); strings.Contains(all, "/open") || strings.Contains(all, "/closed") {
			t.Errorf("someone whom the ACLs keep out learns:\n%s", all)
		}
		s.b.Run("rmguard", "restore", "pub/open", "tmp/closed").Want(t, 0, "Restored 2 files")
	})
}

func TestABinThatAnotherHostHasRemovedIsNotMissed(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		elsewhere := s.client(t, s.a, s.mount("b"), none)
		elsewhere.Setenv("XDG_STATE_HOME", s.a.Base+"/elsewhere")
		for _, command := range []string{"rm rig.ma", "rm rig.ma", "mv rig.ma pub", "rm -r tmp rig.ma"} {
			wantSilent(t, s.a.Sh("ls >/dev/null; "+command))
			s.server.Sh("ls ../.rmguard/trash.1001/*").Want(t, 0)
			elsewhere.Run("rmguard", "undo").Want(t, 0, command)
			wantSilent(t, s.server.Sh("find .. -name 'trash.*' -o -name '.rmguard-kept*'"))
		}
	})
}

func TestAHostSeesAtOnceWhatAnotherHasAddedOrUndone(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		for want, command := range []string{"true", "rm rig.ma", "rm -r pub", "rm tmp/f"} {
			sh(s.a, command).Want(t, 0)
			if got := ids(t, s.b); len(got) != want {
				t.Fatalf("after %s the other host sees %v", command, got)
			}
		}
		sh(s.a, "rmguard undo; rmguard trash purge --all ./pub").Want(t, 0)
		if got := ids(t, s.b); len(got) != 1 {
			t.Errorf("the other host sees %v", got)
		}
	})
}

func TestASquashedRootExpiresEveryonesLogs(t *testing.T) {
	onEachVersion(t, none, func(t *testing.T, s *share) {
		wantSilent(t, s.a.Sh("rm rig.ma"))
		s.server.Sh(`cd ../.rmguard/log; for f in *; do sed 's/"time":"[0-9]*-[0-9]*/"time":"2020-01/' $f > 2020-01${f#????-??}; chown ann 2020-*; done; touch -d 2020-01-31 2020-*`).Want(t, 0)
		s.root.Run("rmguard", "log", "--expire", "400d").Want(t, 0)
		wantSilent(t, s.server.Sh("find .. -name '2020-*'"))
	})
}
