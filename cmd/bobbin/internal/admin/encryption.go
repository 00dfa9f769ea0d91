package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func encryptionCommand() *cobra.Command {
	s := new(session)
	status := s.command("status", "Show each node's master key and clear data; exit with 0 only if none is left", "bobbin encryption status", s.showEncryption)
	return group("encryption", "See how far the stored data is encrypted", status)
}

func (s *session) showEncryption(ctx context.Context, _ string) error {
	status, err := s.Admin().Encryption(ctx)
	if err != nil {
		return err
	}
	if s.JSON {
		err = s.PrintJSON(status)
	} else {
		err = cli.NewTable(&s.Session, "NODE MASTER-KEY STATE", func(node client.NodeEncryption) []any {
			return []any{nodeTitle(node.Node), node.MasterKey, encryptionOf(node)}
		}).All(status.Nodes, nil)
	}
	if err == nil && !status.Complete {
		return errors.New("clear data may be left")
	}
	return err
}

func encryptionOf(node client.NodeEncryption) string {
	const mostNames = 5
	switch {
	case node.Problem != "":
		return "unknown: " + node.Problem
	case node.MasterKey == "":
		return "not encrypted"
	case len(node.Clear) > mostNames:
		return fmt.Sprintf("still encrypting %d spools", len(node.Clear))
	case len(node.Clear) > 0:
		return "still encrypting " + strings.Join(node.Clear, ", ")
	}
	return "no clear data is left"
}
