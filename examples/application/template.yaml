AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A task list, with sortview nested.

Parameters:
  Runtime: {Type: String, Default: python3.13}
  Architecture: {Type: String, Default: x86_64}

Resources:
  Tasks:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: PK, AttributeType: S}]
      KeySchema: [{AttributeName: PK, KeyType: HASH}]
      StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}

  Listings:
    Type: AWS::Serverless::Application
    Properties:
      Location: build/sortview/template.yaml # `sortview package` writes it.
      Parameters:
        SourceStreamArn: !GetAtt Tasks.StreamArn

  Worklist:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: function
      Handler: app.handler
      Runtime: !Ref Runtime
      Architectures: [!Ref Architecture]
      MemorySize: 1024
      Timeout: 30
      Policies: [!GetAtt Listings.Outputs.ReaderPolicy]
      Environment:
        Variables:
          SORTVIEW_TABLE: !GetAtt Listings.Outputs.ProjectionTable

Outputs:
  Tasks:
    Value: !Ref Tasks
  Worklist:
    Value: !Ref Worklist
  ProjectionTable:
    Value: !GetAtt Listings.Outputs.ProjectionTable
  QueryFunction:
    Value: !GetAtt Listings.Outputs.QueryFunction
