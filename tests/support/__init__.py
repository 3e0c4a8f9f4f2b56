"""What tests share: a Terraform workspace, a plugin client, and the programs that they run."""
