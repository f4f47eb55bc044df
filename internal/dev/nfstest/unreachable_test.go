//go:build nfsguest

package nfstest_test

import (
	"os"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// Each command here would otherwise wait until the harness kills it.
func TestWithTheServerDownCommandsEndAndSayWhy(t *testing.T) {
	onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
		// Mounts of their own, which soon forget, and which the other tests need not wait for.
		const forgetful = "actimeo=1"
		mount, homes := s.mountAgain(t, "127.0.0.1:/srv/export", forgetful), s.mountAgain(t, "127.0.0.1:/srv/home", forgetful)
		own := s.a.Home + "/own"
		onShare := s.client(t, s.a, mount, "scratch: tmp}\n  - {path: "+own+", "+none)
		local := onShare.In(s.a.Home)
		roaming := local.In(s.a.Home)
		roaming.Setenv("HOME", homes+"/ann")
		wantSilent(t, sh(local, "mkdir own; touch own/f own/g free; rm own/f"))
		wantSilent(t, sh(roaming, "rm own/g"))
		linked := local.In(s.a.Home)
		linked.Setenv("XDG_CONFIG_HOME", s.a.Home+"/config")
		sh(linked, "mkdir -p config/rmguard; echo 'version: 1' > $TOP/p.yaml; ln -s $TOP/p.yaml config/rmguard/policy.yaml").Want(t, 0)
		interrupted, cancelled := onShare.Start("rm", "-r", "pub"), onShare.Start("rm", "rig.ma")
		interrupted.Expect("[y/N]")
		cancelled.Expect("[y/N]")

		s.server.Run("nfs-server", "stop").Want(t, 0)
		t.Cleanup(func() {
			s.server.Run("nfs-server", "start").Want(t, 0)
			_ = os.WriteFile("/proc/fs/nfsd/v4_end_grace", []byte("Y"), 0)
		})
		time.Sleep(2 * time.Second)
		const cause = "does not answer"
		interrupted.Send("\x03")
		cancelled.Send("\r")
		interrupted.Wait().Want(t, 130, cause)
		cancelled.Wait().Want(t, 1, cause)
		for _, line := range []string{"rm $TOP/show/ts2/tmp/f", "rm -r $TOP/show/ts2/pub", "mv free $TOP/show/ts2"} {
			late := local.Start("sh", "-c", "exec "+line)
			time.Sleep(2 * time.Second)
			late.Send("\x03")
			late.Wait().Want(t, 130)
		}
		linked.Run("rm", "free").Want(t, 1, cause, mount, "Nothing was touched")
		roaming.Run("rm", "free").Want(t, 1, cause, homes, "Nothing was touched")
		roaming.Run("rmguard", "undo").Want(t, 0, cause, "Restored 1 file")
		local.Run("rmguard", "undo").Want(t, 0, cause, "Restored 1 file")
		local.Run("rmguard", "log").Want(t, 0, cause, "cancelled")
		wantSilent(t, local.Run("rm", "free", "own/f"))
		local.Run("rmguard", "trash", "purge", "--all").Want(t, 1, cause, "Purged 1 operation")
		testenv.Must(t, os.Remove(own+"/g"))
	})
}
