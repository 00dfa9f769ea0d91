# A topic with two filtered queues and a dead-letter queue.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "url" { type = string }

provider "aws" {
  region                  = "us-east-1"
  skip_metadata_api_check = true
  max_retries             = 1
  endpoints {
    iam = var.url
    sns = var.url
    sqs = var.url
    sts = var.url
  }
}

locals {
  filters = {
    paid  = { scope = "MessageAttributes", policy = { kind = ["paid"] } }
    large = { scope = "MessageBody", policy = { order = { total = [{ numeric = [">", 100] }] } } }
  }
}

resource "aws_sns_topic" "orders" {
  name         = "orders"
  display_name = "Orders"
  tags         = { team = "shop" }
}

resource "aws_sqs_queue" "dead" { name = "dead" }

resource "aws_sqs_queue" "filtered" {
  for_each = local.filters
  name     = each.key
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "sns.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = "*"
      Condition = { ArnEquals = { "aws:SourceArn" = aws_sns_topic.orders.arn } }
    }]
  })
}

resource "aws_sns_topic_subscription" "filtered" {
  for_each             = local.filters
  topic_arn            = aws_sns_topic.orders.arn
  protocol             = "sqs"
  endpoint             = aws_sqs_queue.filtered[each.key].arn
  raw_message_delivery = true
  filter_policy_scope  = each.value.scope
  filter_policy        = jsonencode(each.value.policy)
  redrive_policy       = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead.arn })
}
