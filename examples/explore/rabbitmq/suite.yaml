description: plain cases for RabbitMQ's operator
timeout: 15s
