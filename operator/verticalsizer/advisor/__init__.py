"""The operator's plan, made from outside the cluster with nothing installed. It only reads."""
