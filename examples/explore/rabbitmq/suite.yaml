description: plain cases for RabbitMQ's operator, on Kubernetes 1.21
timeout: 15s
