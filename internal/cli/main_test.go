package cli_test

import (
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestBadUsageExitsTwo(t *testing.T) {
	e := testenv.New(t)
	e.Run("rmguard", "nonsense").Want(t, 2, "unknown command")
	e.Run("rmguard", "--nonsense").Want(t, 2, "unknown flag", "rmguard --help")
	e.Run("rmguard", "completion", "nonsense").Want(t, 2)
}
