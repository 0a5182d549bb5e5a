AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: sortview keeps sorted listings of a DynamoDB table in step with its stream. See docs/deploying.md.

Parameters:
  SourceStreamArn:
    Type: String
    Default: ""
    Description: The stream of the table to project. Empty creates a sample tickets table.
    AllowedPattern: ^(arn:[a-z-]+:dynamodb:[a-z0-9-]+:[0-9]{12}:table/[A-Za-z0-9_.-]+/stream/[^/*]+)?$
    ConstraintDescription: must be empty or a table's LatestStreamArn, which ends in /stream/ and a time
  Runtime:
    Type: String
    Default: python3.13
    AllowedValues: [python3.11, python3.12, python3.13, python3.14]
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alarms.
  Prune:
    Type: String
    Default: ""
    Description: Projections to remove once the definitions lack them, by name, with commas between.
  BuildRate:
    Type: Number
    Default: 500
    MinValue: 10
    Description: Items a second that a backfill or sweep scans.
  BatchSize:
    Type: Number
    Default: 1000
    MinValue: 1
    MaxValue: 10000
    Description: The most records in one invocation.
  BatchWindow:
    Type: Number
    Default: 0
    MinValue: 0
    MaxValue: 60
    Description: Seconds that Lambda may wait to fill a batch. Waiting adds lag, and saves writes on hot items.
  MaxRecordAge:
    Type: Number
    Default: 21600
    MinValue: 60
    MaxValue: 82800 # A record must reach the bucket before the stream drops it, at 24 hours.
    Description: Seconds after which a failing batch goes to the failure bucket, and its shard moves on.

Conditions:
  Sample: !Equals [!Ref SourceStreamArn, ""]
  Emailed: !Not [!Equals [!Ref AlarmEmail, ""]]

# deploy.mk builds every function, in the checkout. SAM first copies ProjectRootDirectory aside, so each
# function's Metadata names a small folder there.
Globals:
  Function:
    CodeUri: .
    Runtime: !Ref Runtime
    Architectures: [x86_64]
    MemorySize: 1769 # One whole vCPU.
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        SORTVIEW_TABLE: !Ref ProjectionTable
        SORTVIEW_STREAM: !If [Sample, !GetAtt SampleTable.StreamArn, !Ref SourceStreamArn]

Resources:
  # Storage

  SampleTable:
    Type: AWS::DynamoDB::Table
    Condition: Sample
    DeletionPolicy: RetainExceptOnCreate # What is written here exists nowhere else.
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: PK, AttributeType: S}
        - {AttributeName: GSI1PK, AttributeType: S}
        - {AttributeName: GSI1SK, AttributeType: S}
      KeySchema: [{AttributeName: PK, KeyType: HASH}]
      GlobalSecondaryIndexes:
        - IndexName: GSI1
          KeySchema: [{AttributeName: GSI1PK, KeyType: HASH}, {AttributeName: GSI1SK, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
      StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}

  ProjectionTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete # It can be built again, and with no consumer it would serve stale listings.
    UpdateReplacePolicy: Delete
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: pk, AttributeType: S}, {AttributeName: sk, AttributeType: S}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}

  FailureBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate # One object in it would otherwise fail the stack's removal.
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: [{Status: Enabled, ExpirationInDays: 30}]
      NotificationConfiguration:
        EventBridgeConfiguration: {EventBridgeEnabled: true}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  # Shared permissions. IAM has no action for a transaction: it checks the PutItem and DeleteItem inside.

  ReaderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read sortview's listings.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["dynamodb:GetItem", "dynamodb:Query", "dynamodb:BatchGetItem"]
            Resource: !GetAtt ProjectionTable.Arn
          - Effect: Allow # wait_for compares the listing with the source item.
            Action: dynamodb:BatchGetItem
            Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]

  WriterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Commit changes to sortview's listings.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"]
            Resource: !GetAtt ProjectionTable.Arn
          - Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]

  LogPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Write sortview's log.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["logs:CreateLogStream", "logs:PutLogEvents"]
            Resource: !GetAtt Logs.Arn

  # Following the stream

  StreamFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: ., ProjectRootDirectory: projections}
    Properties:
      Handler: sortview_processor.handler.handler
      Role: !GetAtt StreamRole.Arn
      Timeout: 120

  StreamMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref StreamFunction
      EventSourceArn: !If [Sample, !GetAtt SampleTable.StreamArn, !Ref SourceStreamArn]
      StartingPosition: TRIM_HORIZON # LATEST loses what is written while the mapping starts.
      BatchSize: !Ref BatchSize
      MaximumBatchingWindowInSeconds: !Ref BatchWindow
      FunctionResponseTypes: [ReportBatchItemFailures]
      BisectBatchOnFunctionError: true
      MaximumRetryAttempts: -1 # "Out of time, resume here" uses up an attempt, so age is the bound.
      MaximumRecordAgeInSeconds: !Ref MaxRecordAge
      DestinationConfig:
        OnFailure: {Destination: !GetAtt FailureBucket.Arn}

  StreamRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref LogPolicy, !Ref WriterPolicy]
      Policies:
        - PolicyName: Stream
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"]
                Resource: !If [Sample, !GetAtt SampleTable.StreamArn, !Ref SourceStreamArn]
              - Effect: Allow
                Action: dynamodb:ListStreams
                Resource: "*" # This action takes no resource.
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt FailureBucket.Arn
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${FailureBucket.Arn}/*

  # Self-repair

  RepairFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: ., ProjectRootDirectory: projections}
    Properties:
      Handler: sortview_processor.stack.self_repair.handler
      Role: !GetAtt RepairRole.Arn
      Timeout: 600
      Environment:
        Variables:
          SORTVIEW_FAILURES: !Ref FailureBucket
          SORTVIEW_MAPPING: !Ref StreamMapping
      Events:
        Failure:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.s3]
              detail-type: [Object Created]
              detail:
                bucket: {name: [!Ref FailureBucket]}
                object: {key: [{prefix: aws/lambda/}]}
        Round:
          Type: Schedule
          Properties:
            Schedule: rate(15 minutes)

  RepairRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref LogPolicy, !Ref WriterPolicy]
      Policies:
        - PolicyName: Repair
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt FailureBucket.Arn
              - Effect: Allow
                Action: ["s3:GetObject", "s3:DeleteObject"]
                Resource: !Sub ${FailureBucket.Arn}/aws/lambda/*
              - Effect: Allow
                Action: dynamodb:DescribeTable
                Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]
              - Effect: Allow
                Action: lambda:GetEventSourceMapping
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:event-source-mapping:${StreamMapping}

  # Building

  BuildMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Role: !GetAtt MachineRole.Arn
      DefinitionSubstitutions:
        Step: !GetAtt BuildFunction.Arn
      Definition:
        Comment: Makes the projection table match the deployed definitions. Takes no input; safe to start again.
        StartAt: Register
        States:
          Register:
            Type: Task
            Resource: ${Step}
            Parameters: {step: register}
            Retry: [{ErrorEquals: [States.ALL], IntervalSeconds: 5, MaxAttempts: 6}]
            Next: Segments
          Segments:
            Type: Map
            ItemsPath: $.segments
            MaxConcurrency: 4 # PARALLEL_SEGMENTS: each takes that share of BuildRate.
            ItemProcessor:
              StartAt: Backfill
              States:
                Backfill:
                  Type: Task
                  Resource: ${Step}
                  Parameters: {step: backfill, state.$: $}
                  Retry: [{ErrorEquals: [States.ALL], IntervalSeconds: 5, MaxAttempts: 8}]
                  Next: Scanned?
                Scanned?:
                  Type: Choice
                  Choices: [{Variable: $.done, BooleanEquals: true, Next: Scanned}]
                  Default: Backfill
                Scanned: {Type: Succeed}
            ResultPath: $.segments
            Next: Publish
          Publish:
            Type: Task
            Resource: ${Step}
            Parameters: {step: publish, state.$: $}
            Retry: [{ErrorEquals: [States.ALL], IntervalSeconds: 5, MaxAttempts: 6}]
            Next: Sweep
          Sweep:
            Type: Task
            Resource: ${Step}
            Parameters: {step: sweep, state.$: $}
            Retry: [{ErrorEquals: [States.ALL], IntervalSeconds: 5, MaxAttempts: 8}]
            Next: Swept?
          Swept?:
            Type: Choice
            Choices: [{Variable: $.done, BooleanEquals: true, Next: Done}]
            Default: Wait
          Wait: {Type: Wait, SecondsPath: $.wait, Next: Sweep}
          Done: {Type: Succeed}

  MachineRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: states.amazonaws.com}}]
      Policies:
        - PolicyName: Steps
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt BuildFunction.Arn

  BuildFunction:
    Type: AWS::Serverless::Function
    DependsOn: StreamFunction # The handler must be able to read whatever this one registers.
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: ., ProjectRootDirectory: projections}
    Properties:
      Handler: sortview_processor.stack.build.handler
      Role: !GetAtt BuildRole.Arn
      Timeout: 900
      MemorySize: 1024
      Environment:
        Variables:
          SORTVIEW_PRUNE: !Ref Prune
          SORTVIEW_RATE: !Ref BuildRate

  BuildRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref LogPolicy, !Ref WriterPolicy]
      Policies:
        - PolicyName: Build
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["dynamodb:Scan", "dynamodb:BatchWriteItem"]
                Resource: !GetAtt ProjectionTable.Arn
              - Effect: Allow
                Action: ["dynamodb:DescribeTable", "dynamodb:Scan"]
                Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]

  # Deploying

  Deployment:
    Type: Custom::Deployment
    # It comes last, so that no other resource can fail the deploy once a build has begun.
    DependsOn:
      - ReaderPolicy
      - RepairFunctionFailurePermission
      - RepairFunctionRoundPermission
      - DeployFunctionAliaslive
      - IteratorAgeAlarm
      - ErrorsAlarm
      - FailuresAlarm
      - RejectedAlarm
      - UnknownStreamAlarm
      - DetachedAlarm
      - FailedBatchesAlarm
      - LostBatchesAlarm
      - RepairFailedAlarm
      - BuildFailedAlarm
    Properties:
      ServiceToken: !GetAtt DeployFunction.Arn
      ServiceTimeout: 300
      StateMachine: !Ref BuildMachine
      # A change in any of these runs it again. The version changes with the artifact, definitions included.
      Version: !Ref DeployFunction.Version
      Stream: !If [Sample, !GetAtt SampleTable.StreamArn, !Ref SourceStreamArn]
      Prune: !Ref Prune

  DeployFunction:
    Type: AWS::Serverless::Function
    DeletionPolicy: Delete # Its versions inherit this. One left by a rollback would block the same code again.
    UpdateReplacePolicy: Delete
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: ., ProjectRootDirectory: projections}
    Properties:
      Handler: sortview_processor.stack.custom_resource.handler
      Role: !GetAtt DeployRole.Arn
      Timeout: 120
      AutoPublishAlias: live
      Environment:
        Variables:
          SORTVIEW_PRUNE: !Ref Prune

  DeployRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref LogPolicy]
      Policies:
        - PolicyName: Deploy
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt ProjectionTable.Arn
              - Effect: Allow
                Action: dynamodb:DescribeTable
                Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]
              - Effect: Allow
                Action: ["states:ListExecutions", "states:StartExecution"]
                Resource: !Ref BuildMachine
              - Effect: Allow
                Action: states:StopExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${BuildMachine.Name}:*
              - Effect: Allow
                Action: cloudformation:DescribeStacks
                Resource: !Ref AWS::StackId

  # Alarms

  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      Subscription: !If [Emailed, [{Protocol: email, Endpoint: !Ref AlarmEmail}], !Ref AWS::NoValue]

  IteratorAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Listings are over five minutes behind the source. Run sortview status.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref StreamFunction}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 5
      Threshold: 300000
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The stream function crashed or timed out; Lambda is retrying. Read the log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref StreamFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Writes keep failing; Lambda is retrying. Look for "Batch not finished" in the log.
      Namespace: sortview
      MetricName: Failures
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 3
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RejectedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An item cannot be stored and is not listed. Run sortview verify for the reason.
      Namespace: sortview
      MetricName: Rejected
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnknownStreamAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Records come from a stream that no projection follows. Run sortview status.
      Namespace: sortview
      MetricName: UnknownStream
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DetachedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The stream or its mapping is off, so listings are going stale. Run sortview status.
      Namespace: sortview
      MetricName: Detached
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Maximum
      Period: 900
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FailedBatchesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda gave up on a batch. The stack is mending its keys; find the cause in the log.
      Namespace: sortview
      MetricName: FailedBatches
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LostBatchesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda gave up on a batch and could not save it. Run sortview verify --repair.
      Namespace: AWS/Lambda
      MetricName: DestinationDeliveryFailures
      Dimensions: [{Name: FunctionName, Value: !Ref StreamFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RepairFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A failed batch is not mended, so listings may be wrong. Run sortview verify --repair.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref RepairFunction}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  BuildFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A build or sweep stopped. Mend the cause, then start the state machine again.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref BuildMachine}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  ProjectionTable:
    Description: For SORTVIEW_TABLE and sortview.open.
    Value: !Ref ProjectionTable
  SourceTable:
    Value: !If [Sample, !Ref SampleTable, !Select [1, !Split [/, !Ref SourceStreamArn]]]
  ReaderPolicy:
    Description: Attach it to the roles that read listings.
    Value: !Ref ReaderPolicy
  AlarmTopic:
    Value: !Ref AlarmTopic
  BuildMachine:
    Description: Start it again to resume a build that failed.
    Value: !Ref BuildMachine
  FailureBucket:
    Value: !Ref FailureBucket
  LogGroup:
    Value: !Ref Logs
