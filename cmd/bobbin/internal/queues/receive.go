package queues

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

type receiver struct {
	cli.Session
	max      int
	wait     time.Duration
	ack, raw bool
}

func receiveCommand() *cobra.Command {
	r := new(receiver)
	command := r.SpoolCommand(&cobra.Command{
		Use: "receive QUEUE", Short: "Lease messages and print them",
		Long: `Lease messages and print them. Settle each by its lease, with ack, nack, release,
fail or discard; to look without leasing, use browse. It exits 3 if no message came.`,
		Example: `  bobbin receive jobs --ack
  bobbin receive jobs --max 10 --wait 20s --json
  bobbin receive images --ack --raw > logo.png`,
	}, r.run)
	flags := command.Flags()
	cli.NumberVar(flags, &r.max, "max", "n", 1, "most `messages` to take, up to 1000")
	cli.DurationVar(flags, &r.wait, "wait", "wait so long for a message, up to 20s")
	flags.BoolVar(&r.ack, "ack", false, "ack the messages once they are printed")
	flags.BoolVar(&r.raw, "raw", false, "print only the payload of one message; it needs --ack")
	command.MarkFlagsMutuallyExclusive("raw", "json")
	command.MarkFlagsMutuallyExclusive("raw", "max")
	return command
}

func (r *receiver) run(ctx context.Context, args []string) error {
	if r.raw && !r.ack {
		return cli.Misuse("--raw prints no lease, so it needs --ack")
	} else if r.max < 1 || r.max > maxPageItems {
		return cli.Misuse("--max must be from 1 to %d", maxPageItems)
	}
	deliveries, err := r.ReceiveBatch(ctx, args[0], r.max, r.wait)
	if err != nil {
		return err
	} else if len(deliveries) == 0 {
		return cli.ErrNoMessage
	}
	var leases []string
	for i, d := range deliveries {
		leases = append(leases, d.Lease)
		if r.ack {
			d.Lease, d.LeaseExpiresAt = "", time.Time{}
		}
		if err := r.print(d, i == 0); err != nil {
			return err
		}
	}
	if !r.ack {
		return nil
	}
	result, err := r.Patient.AckBatch(context.WithoutCancel(ctx), leases)
	if err != nil {
		return fmt.Errorf("the ack failed: %w", err)
	} else if len(result.Stale) > 0 {
		return fmt.Errorf("the leases of %s had ended before the ack, so they may come again", cli.Count(len(result.Stale), "message"))
	}
	if !r.JSON && !r.raw {
		return r.Done("acked", cli.Count(result.Acked, "message"))
	}
	return nil
}

func (r *receiver) print(d client.Delivery, first bool) error {
	switch {
	case r.raw:
		return printRaw(&r.Session, string(d.Payload))
	case r.JSON:
		return r.PrintJSONLine(deliveryShape(d))
	case !first:
		fmt.Fprintln(r.Out)
	}
	field := cli.NewField
	fields := []cli.Field{
		field("ID", d.ID), field("Group", d.Group), field("Priority", unlessZero(d.Priority)), field("Retries", d.Retries),
		field("Last error", d.LastError), field("Lease", d.Lease), field("Lease ends", d.LeaseExpiresAt),
	}
	return printMessage(&r.Session, string(d.Payload), append(fields, headerFields(d.Headers, d.HeaderTypes)...)...)
}

func deliveryShape(d client.Delivery) any {
	shape := struct {
		ID             string             `json:"id"`
		Lease          string             `json:"lease,omitzero"`
		LeaseExpiresAt time.Time          `json:"leaseExpiresAt,omitzero"`
		Retries        int                `json:"retries"`
		Group          string             `json:"group,omitzero"`
		Priority       int                `json:"priority,omitzero"`
		LastError      string             `json:"lastError,omitzero"`
		Headers        client.Headers     `json:"headers,omitempty"`
		HeaderTypes    client.HeaderTypes `json:"headerTypes,omitempty"`
		Body           *string            `json:"body,omitzero"`
		BodyBase64     []byte             `json:"bodyBase64,omitzero"`
	}{d.ID, d.Lease, d.LeaseExpiresAt, d.Retries, d.Group, d.Priority, d.LastError, d.Headers, d.HeaderTypes, nil, d.Payload}
	if utf8.Valid(d.Payload) {
		shape.Body, shape.BodyBase64 = new(string(d.Payload)), nil
	}
	return shape
}
