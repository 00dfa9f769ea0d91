package queues

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func commitCommand() *cobra.Command {
	s := new(cli.Session)
	var commit client.Commit
	var shared client.Message
	command := s.SpoolCommand(&cobra.Command{
		Use: "commit", Short: "Ack messages and send others, all or none",
		Example: `  bobbin commit --ack "$lease" --send 'mail={"to": "ann"}' --send audit=mailed`,
	}, func(ctx context.Context, _ []string) error {
		if len(commit.Ack)+len(commit.Send) == 0 {
			return cli.Misuse("give --ack, --send or --publish")
		}
		for i := range commit.Send {
			shared.Payload = commit.Send[i].Payload
			commit.Send[i].Message = shared
		}
		receipt, err := s.Patient.Commit(context.WithoutCancel(ctx), commit)
		switch {
		case err != nil:
			return err
		case s.JSON:
			return s.PrintJSON(receipt)
		}
		sent := len(receipt.IDs) - len(receipt.Duplicates)
		return s.Done("committed:", fmt.Sprintf("%d acked, %d sent %s", len(commit.Ack), sent, receipt.IDs))
	})
	flags := command.Flags()
	flags.StringArrayVar(&commit.Ack, "ack", nil, "a `lease` to ack; it can be repeated")
	flags.Func("send", "`queue=payload` to send; it can be repeated", func(text string) error {
		queue, payload, isPair := strings.Cut(text, "=")
		if !isPair || queue == "" {
			return errors.New("give queue=payload")
		}
		commit.Send = append(commit.Send, client.Outgoing{Queue: queue, Message: client.Message{Payload: []byte(payload)}})
		return nil
	})
	flags.Func("publish", "`topic=payload` to publish; it can be repeated", func(text string) error {
		topic, payload, isPair := strings.Cut(text, "=")
		if !isPair || topic == "" {
			return errors.New("give topic=payload")
		}
		commit.Send = append(commit.Send, client.Outgoing{Topic: topic, Message: client.Message{Payload: []byte(payload)}})
		return nil
	})
	flags.StringVar(&commit.IdempotencyKey, "idempotency-key", "", "`key` that makes it safe to run the same command again, for 5m")
	addMessageFlags(flags, &shared)
	return command
}
