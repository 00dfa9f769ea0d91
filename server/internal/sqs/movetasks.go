package sqs

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

const (
	maxMoveRate    = 500
	maxListedTasks = 10
	taskHandleForm = "task %s %d"
)

func taskHandle(queue string, task engine.Redrive) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, taskHandleForm, queue, task.StartedAt.UnixMicro()))
}

// resource finds the queue that a move task's ARN names.
func (c *call) resource(parameter, arn string) (name string, config engine.Config, err error) {
	if arn == "" {
		return "", config, required(parameter)
	}
	name = c.queueOfARN(arn)
	config, err = c.open(name)
	if fault.KindOf(err) == fault.QueueNotFound {
		err = resourceNotFound.With("%s must be a queue that exists, as %s", parameter, c.arn("NAME"))
	}
	return name, config, err
}

type startMoveTaskInput struct {
	Source      string `json:"SourceArn"`
	Destination string `json:"DestinationArn"`
	Rate        *int   `json:"MaxNumberOfMessagesPerSecond"`
}

type startMoveTaskOutput struct{ TaskHandle string }

func (c *call) startMoveTask(in *startMoveTaskInput) (out startMoveTaskOutput, err error) {
	source, from, err := c.resource("SourceArn", in.Source)
	if err != nil {
		return out, err
	}
	destination, to := "", from
	if in.Destination != "" {
		destination, to, err = c.resource("DestinationArn", in.Destination)
		if err != nil {
			return out, err
		}
	}
	rate, err := within("MaxNumberOfMessagesPerSecond", in.Rate, 1, maxMoveRate, 0)
	if err != nil {
		return out, err
	}
	feeders, _, err := c.spool.Queues(uninterrupted, engine.QueueQuery{DeadLettersTo: source, Limit: 1})
	switch {
	case err != nil:
		return out, err
	case len(feeders) == 0:
		return out, invalidParameter.With("the source must be the dead-letter queue of some other queue")
	case from.FIFO != to.FIFO:
		return out, invalidParameter.With("the source and the destination must both be FIFO, or both standard")
	}
	if err := c.checkMove(source, destination); err != nil {
		return out, err
	}
	task, err := c.spool.StartRedrive(uninterrupted, source, destination, rate)
	return startMoveTaskOutput{taskHandle(source, task)}, aws.Recast(err, fault.QueueNotFound, resourceNotFound)
}

type listMoveTasksInput struct {
	Source     string `json:"SourceArn"`
	MaxResults *int
}

type moveTask struct {
	TaskHandle       string `json:",omitzero" xml:",omitempty"`
	Status           string
	SourceArn        string
	DestinationArn   string `json:",omitzero" xml:",omitempty"`
	Rate             int    `json:"MaxNumberOfMessagesPerSecond,omitzero" xml:"MaxNumberOfMessagesPerSecond,omitempty"`
	Moved            int64  `json:"ApproximateNumberOfMessagesMoved" xml:"ApproximateNumberOfMessagesMoved"`
	ToMove           int64  `json:"ApproximateNumberOfMessagesToMove" xml:"ApproximateNumberOfMessagesToMove"`
	FailureReason    string `json:",omitzero" xml:",omitempty"`
	StartedTimestamp int64
}

type listMoveTasksOutput struct {
	Results []moveTask `xml:"ListMessageMoveTasksResultEntry"`
}

var taskStatuses = map[engine.RedriveStatus]moveTask{
	engine.RedriveRunning:         {Status: "RUNNING"},
	engine.RedriveCompleted:       {Status: "COMPLETED"},
	engine.RedriveCancelled:       {Status: "CANCELLED"},
	engine.RedriveLostDestination: {Status: "FAILED", FailureReason: noSuchQueue.Code},
	engine.RedriveUnknownOrigin:   {Status: "FAILED", FailureReason: "CouldNotDetermineMessageSource"},
	engine.RedriveLeftFailed: {Status: "FAILED",
		FailureReason: "the messages that used up their native retries were left; recover them, and start another task"},
	engine.RedriveLeftUnreadable: {Status: "FAILED",
		FailureReason: "the messages whose payloads cannot be read were left, with any behind them in their FIFO groups; see the server's log"},
	engine.RedriveLeftDuplicates: {Status: "FAILED",
		FailureReason: "messages were left because their destination holds their unique keys; start another task when those jobs are done"},
}

func (c *call) listMoveTasks(in *listMoveTasksInput) (out listMoveTasksOutput, err error) {
	source, _, err := c.resource("SourceArn", in.Source)
	if err != nil {
		return out, err
	}
	limit, err := within("MaxResults", in.MaxResults, 1, maxListedTasks, 1)
	if err != nil {
		return out, err
	}
	tasks, err := c.spool.Redrives(uninterrupted, source)
	for _, task := range tasks[:min(limit, len(tasks))] {
		shown := taskStatuses[task.Status]
		shown.SourceArn, shown.Rate, shown.StartedTimestamp = in.Source, task.PerSecond, task.StartedAt.UnixMilli()
		shown.Moved, shown.ToMove = task.Moved, task.Total
		if task.Destination != "" {
			shown.DestinationArn = c.arnLike(in.Source, task.Destination)
		}
		if task.Status == engine.RedriveRunning {
			shown.TaskHandle = taskHandle(source, task)
		}
		out.Results = append(out.Results, shown)
	}
	return out, aws.Recast(err, fault.QueueNotFound, resourceNotFound)
}

type cancelMoveTaskInput struct{ TaskHandle string }

type cancelMoveTaskOutput struct{ ApproximateNumberOfMessagesMoved int64 }

func (c *call) cancelMoveTask(in *cancelMoveTaskInput) (out cancelMoveTaskOutput, err error) {
	if in.TaskHandle == "" {
		return out, required("TaskHandle")
	}
	var queue string
	var startedAt int64
	handle, err := base64.RawURLEncoding.DecodeString(in.TaskHandle)
	if _, scanErr := fmt.Sscanf(string(handle), taskHandleForm, &queue, &startedAt); err != nil || scanErr != nil {
		return out, invalidParameter.With("TaskHandle is not one that StartMessageMoveTask gave")
	}
	if _, _, err := c.resource("TaskHandle", c.arn(queue)); err != nil {
		return out, err
	}
	task, err := c.spool.CancelRedrive(uninterrupted, queue, time.UnixMicro(startedAt))
	return cancelMoveTaskOutput{task.Moved}, aws.Recast(aws.Recast(err, fault.QueueNotFound, resourceNotFound), fault.StaleToken, resourceNotFound)
}
