package load

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachSystemGoesFirstInTurn(t *testing.T) {
	config := Config{Runs: 3, Workloads: []string{"send1"}, Systems: []System{Bobbin("a"), Bobbin("b"), Bobbin("c")}}
	for i, name := range []string{"a", "b", "c"} {
		config.Systems[i].Name = name
	}
	chosen, err := config.check()
	require.NoError(t, err)

	var names string
	for _, pairing := range config.order(chosen) {
		names += pairing.system.Name
	}
	require.Equal(t, "abc"+"bca"+"cab", names)
}
