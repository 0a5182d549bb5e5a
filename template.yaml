# The one description of the stack. `sortview package` turns it into plain CloudFormation, and knows no more of
# SAM than functions, their Globals and DeployFunction's version: write everything else as plain resources.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: sortview keeps sorted listings of a DynamoDB table in step with its stream. See its docs/deploying.md.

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
  Accept:
    Type: String
    Default: ""
    Description: Tokens from the errors of definitions that were stopped but are meant, with commas between.
  KmsKeyArn:
    Type: String
    Default: ""
    Description: The customer-managed key of the source table. The stack encrypts its own copies with it.
    AllowedPattern: ^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+)?$
    ConstraintDescription: must be empty or the ARN of a key, not of an alias
  WarmWriteUnits:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Write units a second to warm the projection table for, from 4000. 0 leaves it to DynamoDB.
  BuildRate:
    Type: Number
    Default: 500
    MinValue: 10
    Description: Items a second that a backfill or sweep scans, and keys a second that self-repair reads.
  BuildUnits:
    Type: Number
    Default: 3000 # A new table takes 4,000, and the stream needs some of them.
    MinValue: 100
    Description: Write units a second that a build may use.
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
  Keyed: !Not [!Equals [!Ref KmsKeyArn, ""]]
  Warmed: !Not [!Equals [!Ref WarmWriteUnits, "0"]]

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
      SSESpecification: !If [Keyed, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]

  ProjectionTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete # It can be built again, and with no consumer it would serve stale listings.
    UpdateReplacePolicy: Delete
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: pk, AttributeType: S}, {AttributeName: sk, AttributeType: S}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      SSESpecification: !If [Keyed, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]
      WarmThroughput: !If [Warmed, {WriteUnitsPerSecond: !Ref WarmWriteUnits}, !Ref AWS::NoValue]

  FailureBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate # One object in it would otherwise fail the stack's removal.
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - Keyed
            - ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              BucketKeyEnabled: true # The encryption context is then the bucket's ARN, as the grants expect.
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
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

  # Shared permissions. IAM has no action for a transaction: it checks the writes inside.
  # DynamoDB decrypts a table's key as the caller, for writes too. A new Description replaces a policy.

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
          - Effect: Allow # wait_for and fresh read the source item.
            Action: dynamodb:BatchGetItem
            Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]
          - !If
            - Keyed
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition:
                StringLike: {"kms:ViaService": dynamodb.*.amazonaws.com}
                StringEquals:
                  kms:EncryptionContext:aws:dynamodb:tableName:
                    - !Ref ProjectionTable
                    - !If [Sample, !Ref SampleTable, !Select [1, !Split [/, !Ref SourceStreamArn]]]
            - !Ref AWS::NoValue

  WriterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Commit changes to sortview's listings.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
            Resource: !GetAtt ProjectionTable.Arn
          - Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !If [Sample, !GetAtt SampleTable.Arn, !Select [0, !Split [/stream/, !Ref SourceStreamArn]]]
          - !If
            - Keyed
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition:
                StringLike: {"kms:ViaService": dynamodb.*.amazonaws.com}
                StringEquals:
                  kms:EncryptionContext:aws:dynamodb:tableName:
                    - !Ref ProjectionTable
                    - !If [Sample, !Ref SampleTable, !Select [1, !Split [/, !Ref SourceStreamArn]]]
            - !Ref AWS::NoValue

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
              - !If
                - Keyed
                - Effect: Allow
                  Action: ["kms:GenerateDataKey", "kms:Decrypt"]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": s3.*.amazonaws.com}
                    StringEquals: {"kms:EncryptionContext:aws:s3:arn": !GetAtt FailureBucket.Arn}
                - !Ref AWS::NoValue

  # Self-repair. It paces itself: reserving concurrency fails in an account whose whole limit is 10.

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
          SORTVIEW_RATE: !Ref BuildRate

  RepairFunctionFailure:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail:
          bucket: {name: [!Ref FailureBucket]}
          object: {key: [{prefix: aws/lambda/}]}
      Targets: [{Id: RepairFunctionFailureLambdaTarget, Arn: !GetAtt RepairFunction.Arn}]

  RepairFunctionFailurePermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref RepairFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RepairFunctionFailure.Arn

  RepairFunctionRound:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: rate(15 minutes)
      Targets: [{Id: RepairFunctionRoundLambdaTarget, Arn: !GetAtt RepairFunction.Arn}]

  RepairFunctionRoundPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref RepairFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RepairFunctionRound.Arn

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
              - !If
                - Keyed
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": s3.*.amazonaws.com}
                    StringEquals: {"kms:EncryptionContext:aws:s3:arn": !GetAtt FailureBucket.Arn}
                - !Ref AWS::NoValue

  # Building

  BuildMachine:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      RoleArn: !GetAtt MachineRole.Arn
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
          SORTVIEW_ACCEPT: !Ref Accept
          SORTVIEW_RATE: !Ref BuildRate
          SORTVIEW_BUILD_UNITS: !Ref BuildUnits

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

  # Reading from other languages

  QueryFunction:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile, ContextPath: ., WorkingDirectory: ., ProjectRootDirectory: projections}
    Properties:
      Handler: sortview_processor.stack.query.handler
      Role: !GetAtt QueryRole.Arn
      Timeout: 30

  QueryRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref LogPolicy, !Ref ReaderPolicy]

  # Deploying

  Deployment:
    Type: Custom::Deployment
    # It comes last, so that no other resource can fail the deploy once a build has begun.
    DependsOn:
      - QueryFunction
      - RepairFunctionFailurePermission
      - RepairFunctionRoundPermission
      - DeployFunctionAliaslive
      - IteratorAgeAlarm
      - ErrorsAlarm
      - FailuresAlarm
      - RejectedAlarm
      - DamagedAlarm
      - UnreadableAlarm
      - DoubledAlarm
      - ThrottlesAlarm
      - UnknownStreamAlarm
      - DetachedAlarm
      - MappingProblemAlarm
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
      Accept: !Ref Accept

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
          SORTVIEW_ACCEPT: !Ref Accept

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
                Action: ["dynamodb:GetItem", "dynamodb:PutItem"] # It marks listings stale in the catalog.
                Resource: !GetAtt ProjectionTable.Arn
              - Effect: Allow
                Action: ["dynamodb:DescribeTable", "dynamodb:Scan"] # It tries new definitions on a sample.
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
              - !If
                - Keyed
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": dynamodb.*.amazonaws.com}
                    StringEquals:
                      kms:EncryptionContext:aws:dynamodb:tableName:
                        - !Ref ProjectionTable
                        - !If [Sample, !Ref SampleTable, !Select [1, !Split [/, !Ref SourceStreamArn]]]
                - !Ref AWS::NoValue

  # Alarms. Those on a lasting fault count M bad periods of N, never consecutive ones: a stuck invocation
  # reports only when it times out, and healthy shards fill the minutes between with good datapoints.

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
      EvaluationPeriods: 10
      DatapointsToAlarm: 3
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
      EvaluationPeriods: 10
      DatapointsToAlarm: 3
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

  DamagedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A ledger entry is damaged, so its item's changes are skipped. Run sortview verify --repair.
      Namespace: sortview
      MetricName: Damaged
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnreadableAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Sort values keep arriving that cannot be read as their type. Run sortview verify.
      Namespace: sortview
      MetricName: Unreadable
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 12
      DatapointsToAlarm: 3
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DoubledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Entities stay live under several keys; the identity may be too narrow. Run sortview verify.
      Namespace: sortview
      MetricName: Doubled
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 12
      DatapointsToAlarm: 3
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: DynamoDB keeps throttling writes, so listings lag. Run sortview status for the hot listing.
      Namespace: sortview
      MetricName: Throttles
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 15
      DatapointsToAlarm: 5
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
      EvaluationPeriods: 2 # A check that comes a little late must not clear the alarm.
      DatapointsToAlarm: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  MappingProblemAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda reports a problem in reading the stream or calling the function. Run sortview status.
      Namespace: sortview
      MetricName: MappingProblem
      Dimensions: [{Name: Table, Value: !Ref ProjectionTable}]
      Statistic: Maximum
      Period: 900
      EvaluationPeriods: 2
      DatapointsToAlarm: 1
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
  QueryFunction:
    Description: Invoke it to read listings from any language. Whoever may invoke it can read them all.
    Value: !Ref QueryFunction
  AlarmTopic:
    Value: !Ref AlarmTopic
  BuildMachine:
    Description: Start it again to resume a build that failed.
    Value: !Ref BuildMachine
  FailureBucket:
    Value: !Ref FailureBucket
  LogGroup:
    Value: !Ref Logs
