package testrun

import (
	"slices"
	"testing"

	"github.com/postern/postern/internal/manifest"
)

func TestEachRunnerOfTheManifestExists(t *testing.T) {
	var have []string
	for _, r := range runners {
		have = append(have, r.name)
	}
	if have := append(have, manifest.PolicyRunner); !slices.Equal(have, manifest.TestRunners) {
		t.Errorf("the runners are %v, and the manifest takes %v", have, manifest.TestRunners)
	}
}
