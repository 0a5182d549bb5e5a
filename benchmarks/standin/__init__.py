"""A stand-in for DynamoDB that takes the modelled time to answer, and next to no processor time.

Each reply is due a set time after its request arrived, so the little work done here hides inside the wait.
It knows only the requests that the contenders make, and refuses any other.
"""

STREAM = "arn:aws:dynamodb:us-east-1:123456789012:table/Tickets/stream/2027-01-01T00:00:00.000"
