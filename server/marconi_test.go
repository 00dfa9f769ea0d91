package server_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestAMarconiConfReadsTheSameHoweverItIsSaved(t *testing.T) {
	sample, err := os.ReadFile("../cmd/bobbin/testdata/zaqar/marconi.conf")
	require.NoError(t, err)
	clean := string(sample)
	_, ownKeys, _ := strings.Cut(clean, "[limits:transport]")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, conf := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", " \r\n"),
		"indented":        strings.ReplaceAll(clean, "\n", "\n\t"),
		"upper case":      strings.ToUpper(clean),
		"byte order mark": "\ufeff[limits:transport]" + ownKeys,
		"UTF-16":          utf16,
		"Latin-1 comment": strings.ReplaceAll(clean, "The dashboard", "Andr\xe9's dashboard"),
		"header comment":  strings.ReplaceAll(clean, "transport]", "transport] # [tuned]"),
		"the last wins":   "[limits:transport]\nqueue_paging_uplimit = 7\n" + clean,
	} {
		var limits server.ZaqarLimits
		found, err := limits.ReadMarconiConf(strings.NewReader(conf))
		require.NoError(t, err, name)
		require.True(t, found, name)
		require.Equal(t, server.ZaqarLimits{QueuePaging: 50, MessagePaging: 5, MessageTTL: 86400, ClaimTTL: 600, MetadataBytes: 1024, MessageBytes: 4096}, limits, name)
	}
}

func TestAMarconiConfWithoutTheSectionSetsNothing(t *testing.T) {
	for _, conf := range []string{"", "[DEFAULT]\nclaim_ttl_max = 100\n", "#[limits:transport]\nclaim_ttl_max = 100\n"} {
		var limits server.ZaqarLimits
		found, err := limits.ReadMarconiConf(strings.NewReader(conf))
		require.NoError(t, err)
		require.False(t, found)
		require.Zero(t, limits)
	}
}

func TestABadMarconiConfNamesTheCause(t *testing.T) {
	for line, cause := range map[string]string{
		"message_size_uplimit = 256K":    `message_size_uplimit must be a plain whole number from 1 to 2097152, not "256K"`,
		"message_size_uplimit = 262,144": `not "262,144"`,
		"queue_paging_uplimit = 0":       "from 1 to 1000",
		"claim_ttl_max =":                `not ""`,
		"claim_ttl_max":                  "claim_ttl_max",
		"claim_ttl_max – 600":            "claim_ttl_max – 600",
		"claim_tll_max = 600":            `there is no limit "claim_tll_max"`,
		"\x00":                           "not text",
		strings.Repeat("#", 1<<20):       "1048576 bytes",
	} {
		_, err := new(server.ZaqarLimits).ReadMarconiConf(strings.NewReader("[limits:transport]\n" + line + "\n"))
		require.ErrorContains(t, err, cause)
	}
}

func TestNewRefusesALimitOutOfRange(t *testing.T) {
	_, err := server.New(servertest.Start(t, servertest.Options{}).Node, server.Options{Zaqar: server.ZaqarLimits{ClaimGrace: 59}})
	require.ErrorContains(t, err, "claim_grace_max")
}
