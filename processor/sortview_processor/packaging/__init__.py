"""Making the stack deployable: the functions' one artifact, and the template in plain CloudFormation."""
